package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// entry is a key in the file, with its value as a flag would give it.
type entry struct {
	key, text string
	line      int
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

// readPassword fills in a table's password from its password_file, if it has one.
func readPassword(table string, password *string, file string) error {
	if file == "" {
		return nil
	}
	if *password != "" {
		return fmt.Errorf("set %[1]s.password or %[1]s.password_file, not both", table)
	}
	text, err := readText(file)
	if err != nil {
		return fmt.Errorf("%s.password_file: %w", table, err)
	}
	*password = strings.TrimRight(string(text), "\r\n")
	if *password == "" {
		return fmt.Errorf("%s.password_file: %s is empty", table, file)
	}
	return nil
}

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
			const hint = `settings are written key = "value", with straight quotes`
			return nil, fmt.Errorf("%s, line %d, column %d: %w (%s)", path, line, column, err, hint)
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	entries := flatten("", document, keyLines(text), 0)
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(a.line-b.line, cmp.Compare(a.key, b.key)) })
	return entries, nil
}

func flatten(prefix string, table map[string]any, lines map[string]int, tableLine int) (entries []entry) {
	for name, v := range table {
		key := prefix + name
		e := entry{key: key, line: cmp.Or(lines[key], tableLine)}
		switch v := v.(type) {
		case map[string]any:
			entries = append(entries, flatten(key+".", v, lines, e.line)...)
			continue
		case []any:
			items := make([]string, len(v))
			for i, item := range v {
				items[i] = fmt.Sprint(item)
			}
			e.text = strings.Join(items, ",")
		default:
			e.text = fmt.Sprint(v)
		}
		entries = append(entries, e)
	}
	return entries
}

// keyLines finds the line of each dotted key in a valid document.
func keyLines(text []byte) map[string]int {
	lines := map[string]int{}
	var parser unstable.Parser
	var table []string
	parser.Reset(text)
	for parser.NextExpression() {
		expression := parser.Expression()
		if expression.Kind != unstable.KeyValue {
			table = nil
		}
		key := slices.Clone(table)
		line := 0
		parts := expression.Key()
		for parts.Next() {
			key = append(key, string(parts.Node().Data))
			line = parser.Shape(parts.Node().Raw).Start.Line
		}
		lines[strings.Join(key, ".")] = line
		if expression.Kind != unstable.KeyValue {
			table = key
		}
	}
	return lines
}
