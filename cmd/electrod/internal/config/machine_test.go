package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"electrod/internal/size"
)

func TestTheSystemFileIsReadUnlessAnotherIsNamed(t *testing.T) {
	file := filepath.Join(t.TempDir(), "config.toml")
	if err := os.WriteFile(file, []byte("banner = 'system'"), 0o600); err != nil {
		t.Fatal(err)
	}
	otherFile := []string{"ELECTROD_CONFIG=" + os.DevNull}
	for name, c := range map[string]struct {
		machine  Machine
		args     []string
		banner   string
		warnings int
	}{
		"present":                {machine: Machine{SystemFile: file}, banner: "system"},
		"absent":                 {machine: Machine{SystemFile: file + "x"}},
		"unreadable":             {machine: Machine{SystemFile: file + "/x"}, warnings: 1},
		"turned off by a flag":   {machine: Machine{SystemFile: file}, args: []string{"--config="}},
		"replaced by a variable": {machine: Machine{SystemFile: file, Environ: otherFile}},
	} {
		got, err := loadOn(t, c.machine, c.args...)
		if err != nil || got.Banner != c.banner || len(got.Warnings) != c.warnings {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestMemoryFitsAContainer(t *testing.T) {
	const lowered = "memory is 500 MiB, but this container or service is limited to 500 MiB"
	for _, c := range []struct {
		limit        size.Bytes
		memory, want string
	}{
		{0, "8GiB", "8.0 GiB, filters 1.0 GiB []"},
		{8 * size.GiB, "", "1.0 GiB, filters 128 MiB []"},
		{500 * size.MiB, "", "400 MiB, filters 50 MiB []"},
		{500 * size.MiB, "128MiB", "128 MiB, filters 16 MiB []"},
		{500 * size.MiB, "500MiB", "400 MiB, filters 50 MiB [" + lowered},
		{96 * size.MiB, "", "64 MiB, filters 8.0 MiB []"},
		{95 * size.MiB, "", "raise that to at least 96 MiB"},
	} {
		m := Machine{MemoryLimit: c.limit}
		if c.memory != "" {
			m.Environ = []string{"ELECTROD_MEMORY=" + c.memory}
		}
		loaded, err := loadOn(t, m)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s, filters %s %v", loaded.Memory, loaded.Index.FilterMemory, loaded.Warnings)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q within %s: got %s, want %s", c.memory, c.limit, got, c.want)
		}
	}
}
