package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestAFileThatWasFoundByDefaultIsNeededAtAReload(t *testing.T) {
	machine := Machine{SystemFile: filepath.Join(t.TempDir(), "config.toml")}
	if err := os.WriteFile(machine.SystemFile, []byte("http.password = 'secret'"), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddFlags(flags)
	started, err := Load(flags, machine)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(machine.SystemFile, machine.SystemFile+".old"); err != nil {
		t.Fatal(err)
	}
	if _, err := started.Reread(flags, machine); err == nil || !strings.Contains(err.Error(), "put the file back") {
		t.Errorf("got %v", err)
	}
}

func TestAReloadKeepsOnlyWhatItApplies(t *testing.T) {
	const managed = "pruning.manage = true\n"
	started, err := load(t, managed, nil)
	if err != nil {
		t.Fatal(err)
	}
	next, err := load(t, managed+"banner = 'new'\nmemory = '2GiB'\n[[fallback]]\nurl = '10.0.0.2'\ncookie_file='c'", nil)
	if err != nil {
		t.Fatal(err)
	}
	got := started.Reloaded(next)
	if got.Banner != "new" || got.Memory != started.Memory || len(got.Fallbacks) > 0 {
		t.Errorf("got %+v", got)
	}
}
