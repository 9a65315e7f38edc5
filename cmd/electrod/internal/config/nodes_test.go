package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestFallbacks(t *testing.T) {
	const two = "[[fallback]]\nurl = '10.0.0.2'\ncookie_file = '/a'\n\n[node]\ntimeout = 5\n\n" +
		"[[fallback]]\nurl = 'http://u:p@10.0.0.3:1'\nzmq = 28332\n"
	const first, second = "{http://10.0.0.2:8332 /a    }", "{http://10.0.0.3:1  u p  tcp://127.0.0.1:28332}"
	for _, c := range []struct {
		file string
		env  []string
		want string // the fallbacks, or a part of the error
	}{
		{"", nil, "[]"},
		{two, nil, "[" + first + " " + second + "]"},
		{strings.ReplaceAll(two, "\n", "\r\n"), nil, "[" + first + " " + second + "]"},
		{"[fallback]\nurl = '10.0.0.2'\ncookie_file = '/a'", nil, "[" + first + "]"},
		{"fallback = [{url = '10.0.0.2', cookie_file = '/a'}]", nil, "[" + first + "]"},
		{"", []string{"ELECTROD_FALLBACK_URL=10.0.0.2", "ELECTROD_FALLBACK_COOKIE_FILE=/a"}, "[" + first + "]"},
		{two, []string{"ELECTROD_FALLBACK_COOKIE_FILE=/b"}, "[{http://10.0.0.2:8332 /b    } " + second + "]"},
		{two + "[[fallback]]\nurl = 'b'\nuser = 'u'\npassword = 1e5", nil, "{http://b:8332  u 1e5  }]"},
		{two + "[[fallback]]\nurl = '10.0.0.4'", nil, "fallback 3: set fallback.cookie_file"},
		{two + "[[fallback]]\ncookie_file = '/c'", nil, "fallback 3: set fallback.url"},
		{two + "[[fallback]]\nurl = 'c'\nuser = 'u'", nil, "fallback 3: set both fallback.user and fallback.password"},
		{two + "[[fallback]]\nurl = '127.0.0.1'\ncookie_file = '/c'", nil, "named twice"},
		{two + "cokie_file = '/c'", nil, "line 11: fallback.cokie_file is not a setting; did you mean fallback.cookie_file"},
		{two + "[[fallback]]\nurl = 'ftp://c'", nil, "line 12: fallback.url: not an address"},
		{"fallback = ['10.0.0.2']", nil, "line 1: fallback is not a setting"},
	} {
		loaded, err := load(t, c.file, c.env)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(loaded.Fallbacks)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.file, got, c.want)
		}
	}
}

func TestPruningSettings(t *testing.T) {
	for _, c := range []struct {
		file string
		args []string
		want string // the settings, or a part of the error
	}{
		{"", nil, "{false off trusted []}"},
		{"", []string{"--pruning.manage"}, "{true off trusted []}"},
		{"manage = true", []string{"--pruning.manage=no"}, "{false off trusted []}"},
		{"manage = ' Yes'\nfetch = 'Node'\nfetch_for = 'everyone'", nil, "{true node everyone []}"},
		{"fetch = false", nil, "{false off trusted []}"},
		{"peers = ['10.0.0.3', 'A.onion:1', '::1', '[::2]', '10.0.0.3:8333']", nil,
			"[10.0.0.3:8333 [::1]:8333 [::2]:8333 a.onion:1]"},
		{"fetch = true", nil, `"true" is not one of off, node, peers`},
		{"manage = 'always'", nil, "is not true or false"},
		{"peers = ['8333']", nil, "is not a peer's address"},
		{"peers = ['http://10.0.0.3:8333']", nil, "is not a peer's address"},
	} {
		loaded, err := load(t, "[pruning]\n"+c.file, nil, c.args...)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(loaded.Pruning)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.file, got, c.want)
		}
	}
}
