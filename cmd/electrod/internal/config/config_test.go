package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"electrod/internal/size"
)

func load(t *testing.T, file string, env []string, args ...string) (*Config, error) {
	t.Helper()
	t.Setenv("HOME", "/home/user")
	path := filepath.Join(t.TempDir(), "config.toml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	return loadOn(t, Machine{Environ: env}, append(args, "--config", path)...)
}

func loadOn(t *testing.T, m Machine, args ...string) (*Config, error) {
	t.Helper()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddFlags(flags)
	flags.SetNormalizeFunc(NormalizeFlag)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	return Load(flags, m)
}

func mustLoad(t *testing.T, file string, env []string, args ...string) *Config {
	t.Helper()
	c, err := load(t, file, env, args...)
	if err != nil {
		t.Fatalf("%q: %v", file, err)
	}
	c.digests = nil // which differ with the spelling
	c.file = ""
	return c
}

func readProjectFile(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("../../../..", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestDefaultsFindALocalNode(t *testing.T) {
	c := mustLoad(t, "", nil, "--network", "signet")
	for want, got := range map[string]any{
		"http://127.0.0.1:38332":                  c.Node.URL,
		"/home/user/.bitcoin/signet/.cookie":      c.CookieFiles()[0],
		"/home/user/.local/share/electrod/signet": c.DataDir,
		"1.0 GiB": c.Memory,
		"{[{tcp 127.0.0.1:50001 false}] [{tcp 127.0.0.1:50002 false}] [] [] [{tcp 127.0.0.1:50080 false}] [] 0s}": c.Listen,
		"100": c.Index.UndoBlocks,
		"1":   c.Index.BackgroundJobs,
	} {
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
	if !reflect.DeepEqual(mustLoad(t, readProjectFile(t, "config.toml"), nil), mustLoad(t, "", nil)) {
		t.Error("config.toml does not show the defaults")
	}
}

func TestAFlagBeatsAVariableBeatsTheFile(t *testing.T) {
	file := "memory = '100MiB'\nbanner = 'file'\n[index]\nundo_blocks = 1\n[listen]\ntls = 1"
	env := []string{
		"ELECTROD_MEMORY=200MiB", "ELECTROD_INDEX_UNDO_BLOCKS=2", "ELECTROD_LISTEN_TLS=", "ELECTROD_NODE_ULR=x", "OTHER=1",
	}
	c := mustLoad(t, file, env, "--index.undo_blocks", "3")
	if c.Banner != "file" || c.Memory != 200*size.MiB || c.Index.UndoBlocks != 3 || c.Listen.TLS != nil {
		t.Errorf("got %+v", c)
	}
	if fmt.Sprint(c.Warnings) != "[ELECTROD_NODE_ULR is not a setting; did you mean ELECTROD_NODE_URL?]" {
		t.Errorf("warnings: %v", c.Warnings)
	}
}

func TestSettingsAsPeopleWriteThem(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, []byte(" p#ss w@rd\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for canonical, variants := range map[string][]string{
		"": {
			`network = "Mainnet"`, `network = "main"`, `network = " bitcoin "`,
			`memory = "1GB"`, `memory = "1g"`, `memory = "1024 MiB"`, "memory = 1073741824",
			`node.url = "127.0.0.1:8332"`, "node.url = 8332", `node.url = "http://127.0.0.1/"`,
			"listen.tcp = 50001", "limits.max_batch = 50_000", "limits.max_batch = 5e4#x",
			"node.timeout = 30", `limits.trusted = ["127.0.0.0/8", "::1"]`},
		"memory = '2GiB'\n[index]\nundo_blocks = 7": {
			"\ufeffmemory = '2GiB'\r\n[index]\r\nundo_blocks = '7'\r\n", "memory = '2g'\nindex = { undo_blocks = 7 }",
			"\xff\xfe" + strings.Join(strings.Split("memory='2G'\r\nindex.undo_blocks=7", ""), "\x00") + "\x00"},
		`listen.tcp = "0.0.0.0:1"`:                             {`listen.tcp = "*:1"`, `listen.tcp = ["0.0.0.0:1"]`},
		`listen.tcp = ["[::1]:1", "untrusted:2", "unix:/a b"]`: {`listen.tcp = " [::1]:1 [::1]:1, Untrusted: 2,UNIX:/a b,"`},
		`data_dir = "/home/user/x"`:                            {`data_dir = "~/x"`},
		`node.zmq = "tcp://127.0.0.1:28332"`:                   {`node.zmq = "127.0.0.1:28332"`, "node.zmq = 28332"},
		"[node]\nuser = 'me'\npassword = ' p#ss w@rd'": {
			"[node]\nuser = 'me'\npassword_file = '" + secret + "'", `node.url = "me:%20p%23ss%20w@rd@127.0.0.1"`},
	} {
		want := mustLoad(t, canonical, nil)
		for _, variant := range variants {
			got := mustLoad(t, variant, nil)
			got.Node.PasswordFile = ""
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%q gave %+v", variant, got)
			}
		}
	}
}

func TestMistakesNameTheirPlaceAndCure(t *testing.T) {
	const misspelt = "line 4: node.cookiefile is not a setting; did you mean node.cookie_file?"
	for file, want := range map[string]string{
		"\n[node]\n\ncookiefile = 'x'":                misspelt,
		"[node]\nmemory = '1g'":                       "line 2: node.memory is not a setting; did you mean memory?",
		"[nodes]\nurl = 'x'":                          "did you mean node.url?",
		"memory = 1024":                               `line 1: memory: "1024" is 1.0 KiB and the least is 64 MiB`,
		"memory = 'lots'":                             "is not a size",
		"network = 'litecoin'":                        "use one of mainnet, testnet3",
		"listen.tcp = 'localhost'":                    "is not an address such as",
		"index.undo_blocks = -1":                      "at least 0",
		"limits.trusted = 'lan'":                      `"lan" is not an address or a network`,
		"tls.cert_file = 'x'":                         "set both",
		"node.password = 'hunter2'":                   "set both node.user and node.password",
		"[node]\npassword = hunter2":                  "line 2, column",
		"node.url = 'http://me:hunter2#@127.0.0.1:1'": "credentials belong in node.user",
		"node.url = 'http://me:12/hunter2@127.0.0.1'": "credentials belong in node.user",
	} {
		_, err := load(t, file, nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func TestTheReferenceListsEverySetting(t *testing.T) {
	want := "| Key | Default | Meaning |\n|---|---|---|\n"
	for _, s := range new(Config).Settings() {
		want += strings.Replace(fmt.Sprintf("| `%s` | `%s` | %s |\n", s.Key, s.Default, s.Help), " `` ", " ", 1)
	}
	if !strings.Contains(readProjectFile(t, "docs/configuration.md"), want+"\n") {
		t.Errorf("docs/configuration.md must hold this table:\n%s", want)
	}
}

func TestAListsFlagMayBeRepeated(t *testing.T) {
	c := mustLoad(t, "", nil, "--listen.tcp", "[::1]:1", "--listen.tcp", "untrusted:2")
	if got := fmt.Sprint(c.Listen.TCP); got != "[{tcp [::1]:1 false} {tcp 127.0.0.1:2 true}]" {
		t.Errorf("got %s", got)
	}
}
