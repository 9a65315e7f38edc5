package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rigtest"
)

// electrod runs a command line, without this machine's own configuration file.
func electrod(t *testing.T, args ...string) (stdout string, err error) {
	t.Helper()
	t.Setenv("ELECTROD_CONFIG", "")
	var out strings.Builder
	err = run(t.Context(), args, &out, new(rigtest.Log))
	return out.String(), err
}

func mustRun(t *testing.T, args ...string) string {
	t.Helper()
	out, err := electrod(t, args...)
	rigtest.Check(t, err)
	return out
}

func expectText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
}

var commandNames = []string{"serve", "index", "status", "query", "doctor", "verify", "snapshot", "restore", "version"}

func TestEveryCommandIsListedAndTakesAConfigurationFile(t *testing.T) {
	help := mustRun(t, "--help")
	for _, name := range commandNames {
		expectText(t, help, "\n  "+name+" ")
		expectText(t, mustRun(t, name, "--help"), "electrod "+name, "--config")
	}
}

func TestMistakesOnTheCommandLineSayWhatToDo(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("ELECTROD_DATA_DIR", dir)
	for line, want := range map[string]string{
		"sevre":                 "Did you mean this?\n\tserve",
		"version --nope":        "unknown flag: --nope; see `electrod version --help`",
		"serve --db-dir x":      "unknown flag: --db-dir; electrod has --data-dir for that",
		"snapshot":              "accepts 1 arg(s), received 0",
		"verify --memory lots":  `--memory: "lots" is not a size`,
		"verify":                "there is no index in " + dir + "; correct data_dir, or run electrod index",
		"status --listen.http=": "set listen.http",
	} {
		out, err := electrod(t, strings.Fields(line)...)
		expectText(t, fmt.Sprint(err), want)
		if out != "" {
			t.Errorf("%s: printed %q", line, out)
		}
	}
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 || err != nil {
		t.Errorf("a mistake left %v behind: %v", entries, err)
	}
}

func TestAnIndexIsBuiltCopiedRestoredAndVerified(t *testing.T) {
	blocks := rigtest.Chain(chaingen.Shape{Txs: 50, TxsPerBlock: 10})
	sim := rigtest.Simnode(t, chain.Regtest, blocks)
	t.Setenv("ELECTROD_NETWORK", "regtest")
	t.Setenv("ELECTROD_NODE_URL", sim.URL())
	t.Setenv("ELECTROD_NODE_COOKIE_FILE", sim.CookieFile)
	original := t.TempDir()
	snapshot := t.TempDir()
	restored := t.TempDir()

	mustRun(t, "index", "--data-dir", original)
	mustRun(t, "snapshot", snapshot, "--data_dir", original) // a flag may be spelt like its key
	mustRun(t, "restore", snapshot, "--data-dir", restored)
	report := mustRun(t, "verify", "--blocks", "3", "--data-dir", restored)
	expectText(t, report, fmt.Sprintf("%d blocks after genesis", len(blocks)-1), "ok: 3 blocks")
}
