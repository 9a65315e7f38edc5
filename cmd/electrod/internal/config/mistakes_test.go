package config

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestUnquotedTextIsTakenAsWritten(t *testing.T) {
	texts := []string{"1e5", "0x10", "1_000", "+15", "1.50", "inf", "true", "2024-01-02", "12:30:00", "12345"}
	for _, text := range texts {
		for _, layout := range []string{
			"banner = X\ndata_dir = X\n[node]\nuser = X\npassword = X # a note\n[http]\npassword = X",
			"banner = X\ndata_dir = X\nnode = {user = X, password = X}\nhttp.password = X\r\n",
		} {
			c := mustLoad(t, strings.ReplaceAll(layout, "X", text), nil)
			for _, got := range []string{c.Banner, filepath.Base(c.DataDir), c.Node.User, c.Node.Password, c.HTTP.Password} {
				if got != text {
					t.Errorf("%s was read as %s", text, got)
				}
			}
		}
	}
}

func TestAdviceIsChosenByTheCause(t *testing.T) {
	for file, wantEnd := range map[string]string{
		"auth = 'me:hunter2'":                    "auth is not a setting; electrod has node.user and node.password for that",
		"[node]\nrpcpassword = hunter2":          "rpcpassword is not a setting; electrod has node.password for that",
		"DAEMON_URL=http://me:hunter2@localhost": "DAEMON_URL is not a setting; electrod has node.url for that",
		"daemon_p2p_addr = 'x'":                  "electrod has nothing like it, so leave it out",
		"secret = 'hunter2'":                     "secret is not a setting",
		"[node]\nhost = 'x'":                     "node.host is not a setting",
		"[node]\npasswd = 'hunter2'":             "did you mean node.password?",
		"[htpp]\npassword = 'hunter2'":           "did you mean http.password?",
		"memory\u00a0= '1g'":                     "a no-break space (U+00A0); type it again",
		"\u200bmemory = '1g'":                    "character U+200B; type it again",
		"http.password = “hunter2”":              `the quotes are curly; use straight ones: key = "value"`,
		"http.password = hunter2":                `the value needs quotes: key = "value"`,
		"http.password = 007":                    `the value needs quotes: key = "value"`,
		"tcp = 0.0.0.0:50001":                    `the value needs quotes: key = "value"`,
		`http.password = "\hunter2"`:             "use single quotes: key = 'value'",
		`http.password = "a"hunter2"`:            "put single quotes around it: key = 'value'",
		"http.password = 12#hunter2":             `a # starts a comment; put the value in quotes: key = "value"`,
		"http.password = [1, 2]":                 `this takes text, not a list; put it in quotes: key = "value"`,
		"data_dir = ['a', 'b']":                  `this takes text, not a list; put it in quotes: key = "value"`,
		"memory: 1g":                             `settings are written key = "value"`,
		"; a note":                               "a comment starts with #",
		"banner = 'caf\xe9'":                     "save the file as UTF-8",
		"memory = 1\nmemory = 2":                 "already defined",
		"listen.public = 'example.org:1'":        `"example.onion:50001:t" (plain)`,
	} {
		_, err := load(t, file, nil)
		message := fmt.Sprint(err)
		if !strings.HasSuffix(message, wantEnd) || strings.Contains(message, "hunter2") {
			t.Errorf("%q: got %s, want it to end in %q", file, message, wantEnd)
		}
	}
}

func TestEveryKeyOfTheMigrationPageLeadsToItsSetting(t *testing.T) {
	keysIn := func(cells string) (keys []string) {
		for _, match := range regexp.MustCompile("`(\\w[\\w.]*)`").FindAllStringSubmatch(cells, -1) {
			keys = append(keys, match[1])
		}
		return keys
	}
	tried := 0
	for line := range strings.Lines(readProjectFile(t, "docs/migrating.md")) {
		ours, theirs, _ := strings.Cut(line, " | ")
		if !strings.HasPrefix(ours, "| `") {
			continue
		}
		for _, key := range keysIn(strings.ReplaceAll(theirs, "in `DAEMON_URL`", "")) {
			if slices.Contains(keysIn(ours), key) {
				continue
			}
			tried++
			_, err := load(t, key+" = 'x'", nil)
			_, advice, _ := strings.Cut(fmt.Sprint(err), "is not a setting")
			if !slices.ContainsFunc(keysIn(ours), func(right string) bool { return strings.Contains(advice, right) }) {
				t.Errorf("%s: got %v, want one of %s", key, err, keysIn(ours))
			}
		}
	}
	if tried < 50 {
		t.Errorf("only %d keys were found on the page", tried)
	}
}

func TestARepeatedFlagIsAnError(t *testing.T) {
	_, err := load(t, "", nil, "--http.password", "hunter2", "--http.password=hunter3")
	const want = "--http.password is given more than once; give it once"
	if fmt.Sprint(err) != want {
		t.Errorf("got %v", err)
	}
	mustLoad(t, "", nil, "--memory", "1g", "--memory", "1g")
}

func TestPastedCredentialsAreExplained(t *testing.T) {
	hash := strings.Repeat("a1", 16) + "$" + strings.Repeat("b2", 32)
	for _, c := range []struct{ user, password, want string }{
		{"me", "hunter2", ""},
		{"me", "hunter2\r\n", ""},
		{"me", "p@$$ w#rd=", ""},
		{"me", hash, "rpcauth.py"},
		{"me", "rpcauth=me:" + hash, "rpcauth.py"},
		{"me", "rpcpassword=hunter2", "only what follows the ="},
		{"me", `"hunter2"`, "node.password is in quotes"},
		{`"me"`, "hunter2", "node.user is in quotes"},
		{"me", "hunter2 ", "ends with a space"},
		{"me", "me\nhunter2", "line break"},
		{"me", "hunter2\u200b", "invisible"},
		{"me", "${RPC_PASSWORD}", "variable"},
		{"me", "me:hunter2", "follows the colon"},
		{"me:hunter2", "hunter2", "holds a colon"},
		{"__cookie__", "hunter2", "node.cookie_file"},
	} {
		env := []string{"ELECTROD_NODE_USER=" + c.user, "ELECTROD_NODE_PASSWORD=" + c.password}
		hint := mustLoad(t, "", env).CredentialsHint()
		if !strings.Contains(hint, c.want) || (hint == "") != (c.want == "") || strings.Contains(hint, "hunter2") {
			t.Errorf("%q, %q: got %q, want %q", c.user, c.password, hint, c.want)
		}
	}
}

func TestSlipsThatNothingWouldReportAreWarnedOf(t *testing.T) {
	for variable, want := range map[string]string{
		`ELECTROD_HTTP_PASSWORD="hunter2"`: "http.password is in quotes",
		"ELECTROD_BANNER=mistakes_test.go": "they will see this file's name",
		"ELECTROD_DAEMON_URL=x":            "electrod has ELECTROD_NODE_URL for that",
		"ELECTROD_COOKIE_FILE=x":           "did you mean ELECTROD_NODE_COOKIE_FILE?",
		"ELECTROD_SERVICE_HOST=x":          "[ELECTROD_SERVICE_HOST is not a setting]",
	} {
		warnings := fmt.Sprint(mustLoad(t, "", []string{variable}).Warnings)
		if !strings.Contains(warnings, want) {
			t.Errorf("%s: got %s, want %q", variable, warnings, want)
		}
	}
}
