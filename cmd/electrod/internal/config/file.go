package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// entry is a key in the file.
type entry struct {
	key    string
	line   int
	repeat int // which [[fallback]] it is in, from 0
	value
}

// readText honours a byte-order mark, as Windows editors write one.
func readText(path string) ([]byte, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return text, err
}

// readFile lists the file's keys in order.
func readFile(path string) ([]entry, error) {
	text, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	var document map[string]any
	if err := toml.Unmarshal(text, &document); err != nil {
		// The library's own report quotes nearby lines, which may hold a password.
		if e, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := e.Position()
			cause := syntaxCause(text, line)
			return nil, fmt.Errorf("%s, line %d, column %d: %s", path, line, column, cmp.Or(cause, err.Error()))
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	places := findPlaces(text)
	entries := takeFallbacks(document, places)
	entries = append(entries, flatten("", document, places[0])...)
	slices.SortStableFunc(entries, func(a, b entry) int { return a.line - b.line })
	return entries, nil
}

// takeFallbacks takes the [[fallback]] tables out of a document. Anything else under that name is left in it.
func takeFallbacks(document map[string]any, places []map[string]place) (entries []entry) {
	list, _ := document[fallbackTable].([]any)
	for i, item := range list {
		table, isTable := item.(map[string]any)
		if !isTable {
			return nil
		}
		for _, e := range flatten(fallbackTable+".", table, places[min(i+1, len(places)-1)]) {
			e.repeat = i
			entries = append(entries, e)
		}
	}
	if list != nil {
		delete(document, fallbackTable)
	}
	return entries
}

// flatten gives each value as a flag would give it.
func flatten(prefix string, table map[string]any, places map[string]place) (entries []entry) {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		key := prefix + name
		at := places[key]
		e := entry{key: key, line: at.line}
		switch v := table[name].(type) {
		case map[string]any:
			entries = append(entries, flatten(key+".", v, places)...)
			continue
		case []any:
			items := make([]string, len(v))
			for i, item := range v {
				items[i] = fmt.Sprint(item)
			}
			e.text = strings.Join(items, ",")
			e.isList = true
		default:
			e.text = fmt.Sprint(v)
			e.unquoted = at.unquoted
		}
		entries = append(entries, e)
	}
	return entries
}

// place is where a key stands, and how its value is spelt.
type place struct {
	line     int
	unquoted string // as in value
}

// placeFinder walks a valid document.
type placeFinder struct {
	parser unstable.Parser
	places map[string]place // by dotted key
}

// findPlaces gives the places of a document's keys, and then those of each [[fallback]].
func findPlaces(text []byte) []map[string]place {
	all := []map[string]place{{}}
	f := placeFinder{places: all[0]}
	f.parser.Reset(text)
	table := ""
	for f.parser.NextExpression() {
		expression := f.parser.Expression()
		if expression.Kind == unstable.KeyValue {
			f.addPair(table, expression)
			continue
		}
		f.places = all[0]
		table = f.addKey("", expression) + "."
		if expression.Kind == unstable.ArrayTable && table == fallbackTable+"." {
			f.places = map[string]place{}
			all = append(all, f.places)
		}
	}
	return all
}

func (f *placeFinder) addKey(prefix string, expression *unstable.Node) (key string) {
	var names []string
	var at place
	parts := expression.Key()
	for parts.Next() {
		names = append(names, string(parts.Node().Data))
		at.line = f.parser.Shape(parts.Node().Raw).Start.Line
	}
	key = prefix + strings.Join(names, ".")
	f.places[key] = at
	return key
}

func (f *placeFinder) addPair(prefix string, pair *unstable.Node) {
	key := f.addKey(prefix, pair)
	v := pair.Value()
	switch v.Kind {
	case unstable.String:
	case unstable.Array:
		items := v.Children()
		for items.Next() {
			f.addMembers(key, items.Node())
		}
	case unstable.InlineTable:
		f.addMembers(key, v)
	default:
		at := f.places[key]
		at.unquoted = string(v.Data)
		after := f.parser.Data()[v.Raw.Offset+v.Raw.Length:]
		if bytes.HasPrefix(after, []byte("#")) {
			at.unquoted += "#"
		}
		f.places[key] = at
	}
}

// addMembers does nothing unless it is given an inline table.
func (f *placeFinder) addMembers(key string, table *unstable.Node) {
	if table.Kind != unstable.InlineTable {
		return
	}
	members := table.Children()
	for members.Next() {
		f.addPair(key+".", members.Node())
	}
}

func isTOML(text string) bool {
	var document map[string]any
	return toml.Unmarshal([]byte(text), &document) == nil
}
