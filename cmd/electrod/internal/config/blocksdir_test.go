package config

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestBlockFilesAreLookedForBesideTheCookieUnlessTheSettingIsGiven(t *testing.T) {
	const cookie = "network = 'signet'\n[node]\ncookie_file = '/node/signet/.cookie'\n"
	for _, c := range []struct {
		file      string
		env, args []string
		want      []string
	}{
		{want: []string{"/node/signet/blocks"}},
		{file: "blocks_dir = ''"},
		{file: "blocks_dir = ' '"},
		{env: []string{"ELECTROD_NODE_BLOCKS_DIR="}},
		{args: []string{"--node.blocks-dir="}},
		{file: "blocks_dir = '/disk'", args: []string{"--node.blocks-dir", ""}},
		{file: "blocks_dir = '~/disk'", want: []string{"/home/user/disk", "/home/user/disk/signet/blocks"}},
	} {
		got := mustLoad(t, cookie+c.file, c.env, c.args...).BlocksDirs()
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestACustomSignetsFolderIsLookedIn(t *testing.T) {
	dataDir := t.TempDir()
	blocks := filepath.Join(dataDir, "signet_54d26fbd", "blocks")
	if err := os.MkdirAll(blocks, 0o700); err != nil {
		t.Fatal(err)
	}
	got := mustLoad(t, "", nil, "--network", "signet", "--node.blocks-dir", dataDir).BlocksDirs()
	if !slices.Contains(got, blocks) {
		t.Errorf("got %q", got)
	}
}
