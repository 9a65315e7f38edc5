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
	key  string
	line int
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
	entries := flatten("", document, findPlaces(text))
	slices.SortStableFunc(entries, func(a, b entry) int { return a.line - b.line })
	return entries, nil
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

func findPlaces(text []byte) map[string]place {
	f := placeFinder{places: map[string]place{}}
	f.parser.Reset(text)
	table := ""
	for f.parser.NextExpression() {
		expression := f.parser.Expression()
		if expression.Kind == unstable.KeyValue {
			f.addPair(table, expression)
		} else {
			table = f.addKey("", expression) + "."
		}
	}
	return f.places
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
	case unstable.String, unstable.Array:
	case unstable.InlineTable:
		members := v.Children()
		for members.Next() {
			f.addPair(key+".", members.Node())
		}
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

func isTOML(text string) bool {
	var document map[string]any
	return toml.Unmarshal([]byte(text), &document) == nil
}
