package config

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// syntaxCause says why a line of the file is not TOML, or returns "" if it cannot tell.
// It never repeats a value, which may be a password.
func syntaxCause(file []byte, number int) string {
	lines := strings.Split(string(file), "\n")
	if number < 1 || number > len(lines) {
		return ""
	}
	line := strings.Trim(lines[number-1], " \t\r")
	if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
		return "this is not UTF-8 text; save the file as UTF-8"
	}
	key, val, isPair := strings.Cut(line, "=")
	key = strings.Trim(key, " \t")
	val = strings.Trim(val, " \t")
	r, found := firstInvisible(line)
	if found {
		return fmt.Sprintf("the line holds %s; type it again", nameOf(r))
	}
	if _, foreign := foreignKeys[normalize(key)]; foreign && isPair {
		return key + " is not a setting" + Suggest(key, keyOf)
	}
	switch {
	case strings.HasPrefix(line, ";"), strings.HasPrefix(line, "//"):
		return "a comment starts with #"
	case strings.HasPrefix(line, "["):
		return ""
	case !isPair, val == "":
		return `settings are written key = "value"`
	case strings.IndexAny(val, "“”„‘’«»") == 0, strings.HasSuffix(val, "”"), strings.HasSuffix(val, "’"):
		return `the quotes are curly; use straight ones: key = "value"`
	case val[0] == '"' && strings.Contains(val, `\`):
		return `a backslash between double quotes starts an escape; use single quotes: key = 'value'`
	case val[0] == '"' && strings.Count(val, `"`) > 2:
		return `to have a double quote in a value, put single quotes around it: key = 'value'`
	case isUnquotedText(val):
		return `the value needs quotes: key = "value"`
	}
	return ""
}

// isUnquotedText is false for a value that is right by itself, as that of a repeated key is.
func isUnquotedText(val string) bool {
	return !strings.ContainsAny(val[:1], `"'[{`) && !isTOML("key = "+val)
}

// firstInvisible finds a character that shows as a space or as nothing, and is neither a space nor a tab.
func firstInvisible(text string) (r rune, found bool) {
	for _, r := range text {
		if r != '\t' && !unicode.IsPrint(r) {
			return r, true
		}
	}
	return 0, false
}

func nameOf(invisible rune) string {
	if invisible == '\u00a0' {
		return "a no-break space (U+00A0)"
	}
	return fmt.Sprintf("the invisible character %U", invisible)
}
