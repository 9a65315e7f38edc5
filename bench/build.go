package main

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

// build is one build of electrod.
type build struct {
	name    string
	program string
	source  string // the checkout that it was built from

	knowsFiles bool // it can read the node's block files, as 0.1.0 cannot
	useFiles   bool // if it can
}

const (
	usualMemory  = "1GiB"
	littleMemory = "256MiB"
)

const blocksDirFlag = "--node.blocks-dir"

// examineBuilds learns what each build can do, and notes its version, which names its hashing path.
func (b *bench) examineBuilds(ctx context.Context) error {
	for i, one := range b.builds {
		version, err := exec.CommandContext(ctx, one.program, "version").Output()
		if err != nil {
			return fmt.Errorf("running %s: %w", one.program, err)
		}
		b.results.note("%s: %s.", one.name, strings.ReplaceAll(strings.TrimSpace(string(version)), "\n", ", "))
		help, err := exec.CommandContext(ctx, one.program, "serve", "--help").Output()
		if err != nil {
			return fmt.Errorf("running %s: %w", one.program, err)
		}
		b.builds[i].knowsFiles = strings.Contains(string(help), blocksDirFlag)
	}
	return nil
}

// contender runs a subcommand of the build.
func (b build) contender(subcommand, memory string) contender {
	args := func(dir, addr string, node *benchNode) ([]string, error) {
		own := []string{subcommand, "--data-dir", dir, "--memory", memory}
		ports := []string{"--listen.tcp", addr, "--listen.tls=", "--listen.http="}
		return slices.Concat(own, ports, node.Flags()), nil
	}
	c := contender{name: b.name, program: b.program, args: args, files: b.knowsFiles && b.useFiles}
	if b.knowsFiles && !b.useFiles { // or it would find them beside the cookie
		return c.with(blocksDirFlag + "=")
	}
	return c
}

// onSlowDisk serves without the transaction cache. The slow disk meets the C library's reads, and not that one's.
func (b build) onSlowDisk(memory string) contender {
	serve := b.contender("serve", memory)
	if b.knowsFiles { // which came in the same release
		return serve.with("--index.tx-cache", "off")
	}
	return serve
}

// electrods has every build serve in so much memory, with all blocks and transactions from the node.
func (b *bench) electrods(memory string) []contender { return b.serving(memory, false) }

// electrodsOnFiles has those builds that can read the node's block files do so.
func (b *bench) electrodsOnFiles(memory string) []contender { return b.serving(memory, true) }

func (b *bench) serving(memory string, useFiles bool) (all []contender) {
	for _, one := range b.builds {
		one.useFiles = useFiles
		all = append(all, one.contender("serve", memory))
	}
	return all
}

// checkSource fails if a server has not used the block files as its contender was meant to.
func checkSource(c contender, s *server) error {
	used := strings.Contains(s.Log(), "reading the node's block files")
	if used != c.files {
		return fmt.Errorf("reading the node's block files should be %t, and is %t:\n%s", c.files, used, s.Log())
	}
	return nil
}
