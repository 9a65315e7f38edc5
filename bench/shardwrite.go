package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"electrod/bench/internal/shard"
)

// writtenShard is a shard in one build's format, which must not be changed.
type writtenShard struct {
	*shard.Manifest
	build  build
	writer string // the program that wrote it
	dir    string // its data directory
}

func loadShard(b build, writer, dir string) (*writtenShard, error) {
	manifest, err := shard.Load(filepath.Join(dir, shard.ManifestFile))
	return &writtenShard{manifest, b, writer, filepath.Join(dir, shard.DataDir)}, err
}

// writeShard has a build's own store write the shard, unless that store has done so before.
func (b *bench) writeShard(ctx context.Context, one build) (*writtenShard, error) {
	writer, err := b.compileWriter(ctx, one)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("shard-%g-%s", b.shard.scale, one.name)
	dir, err := b.cached(name, []string{writer}, func(dir string) error {
		return runAloud(exec.CommandContext(ctx, writer, "-dir", dir, "-scale", fmt.Sprint(b.shard.scale)))
	})
	if err != nil {
		return nil, err
	}
	return loadShard(one, writer, dir)
}

// compileWriter builds this checkout's shardwriter as if it were in the build's, which is left as it is.
func (b *bench) compileWriter(ctx context.Context, one build) (string, error) {
	if one.source == "" {
		return "", fmt.Errorf("the shard suite needs -baseline-source, to write the shard in the format of %s", one.program)
	}
	source, err := filepath.Abs(one.source)
	if err != nil {
		return "", err
	}
	dir, err := b.freshDir(one.name + "-writer")
	if err != nil {
		return "", err
	}
	overlay := filepath.Join(dir, "overlay.json")
	if err := writeOverlay(overlay, source, "bench/shardwriter", "bench/internal/shard"); err != nil {
		return "", err
	}
	writer := filepath.Join(dir, "shardwriter")
	// A build ID would change the program, and so drop its cached shard, after edits to code that it does not use.
	compile := exec.CommandContext(ctx, "scripts/with-rocksdb", "go", "build", "-buildvcs=false", "-ldflags=-s -buildid=",
		"-overlay", overlay, "-o", writer, "./bench/shardwriter")
	compile.Dir = source
	return writer, runAloud(compile)
}

// writeOverlay writes the file that tells the go command to see these packages of ours in another checkout.
func writeOverlay(path, checkout string, packages ...string) error {
	replace := map[string]string{}
	for _, name := range packages {
		entries, err := os.ReadDir(name)
		if err != nil {
			return fmt.Errorf("%w; run the benchmark from the top of electrod's source", err)
		}
		for _, entry := range entries {
			file := filepath.Join(name, entry.Name())
			ours, err := filepath.Abs(file)
			if err != nil {
				return err
			}
			replace[filepath.Join(checkout, file)] = ours
		}
	}
	text, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

func runAloud(command *exec.Cmd) error {
	command.Stderr = os.Stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("%s: %w", strings.Join(command.Args, " "), err)
	}
	return nil
}
