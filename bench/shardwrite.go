package main

import (
	"context"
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
func (sb shardBench) writeShard(ctx context.Context, one build) (*writtenShard, error) {
	writer, err := sb.compileWriter(ctx, one)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("shard-%g-%s", sb.bench.shard.scale, one.name)
	dir, err := sb.bench.cached(name, []string{writer}, func(dir string) error {
		return runAloud(exec.CommandContext(ctx, writer, "-dir", dir, "-scale", fmt.Sprint(sb.bench.shard.scale)))
	})
	if err != nil {
		return nil, err
	}
	return loadShard(one, writer, dir)
}

// compileWriter builds the shardwriter of a build's own checkout.
func (sb shardBench) compileWriter(ctx context.Context, one build) (string, error) {
	if one.source == "" {
		return "", fmt.Errorf("the shard suite needs -baseline-source, to write the shard in the format of %s", one.program)
	}
	source, err := filepath.Abs(one.source)
	if err != nil {
		return "", err
	}
	dir, err := sb.bench.freshDir(one.name + "-writer")
	if err != nil {
		return "", err
	}
	writer := filepath.Join(dir, "shardwriter")
	// A build ID would change the program, and so drop its cached shard, after edits to code that it does not use.
	compile := exec.CommandContext(ctx, "scripts/with-rocksdb", "go", "build", "-buildvcs=false", "-ldflags=-s -buildid=",
		"-o", writer, "./bench/shardwriter")
	compile.Dir = source
	return writer, runAloud(compile)
}

func runAloud(command *exec.Cmd) error {
	command.Stderr = os.Stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("%s: %w", strings.Join(command.Args, " "), err)
	}
	return nil
}
