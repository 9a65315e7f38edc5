package rig

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
)

// Electrod is the real program, on ports of its own.
type Electrod struct {
	*Process
	Wrapper        []string // a command that runs the program, such as env
	Program        string
	DataDir        string
	TCP, TLS, HTTP string
	Args           []string // after the subcommand; later flags beat earlier ones

	logFile string
}

// NewElectrod sets up a run in dir against node, without starting it.
func NewElectrod(program, dir string, node *RPC, args ...string) *Electrod {
	e := &Electrod{
		Program: program, DataDir: filepath.Join(dir, "data"), logFile: filepath.Join(dir, "electrod.log"),
		TCP: FreeAddr(), TLS: FreeAddr(), HTTP: FreeAddr(),
	}
	e.Args = slices.Concat(node.Flags(), []string{"--data-dir", e.DataDir}, args)
	return e
}

// Prefer takes each of these addresses if it is free.
func (e *Electrod) Prefer(tcp, tls, http string) {
	for field, addr := range map[*string]string{&e.TCP: tcp, &e.TLS: tls, &e.HTTP: http} {
		if isFree(addr) {
			*field = addr
		}
	}
}

// Start runs a subcommand.
func (e *Electrod) Start(subcommand string, args ...string) (err error) {
	listen := []string{"--listen.tcp", e.TCP, "--listen.tls", e.TLS, "--listen.http", e.HTTP}
	command := slices.Concat(e.Wrapper, []string{e.Program, subcommand}, LastFlags(listen, e.Args, args))
	e.Process, err = StartProcess(e.logFile, command[0], command[1:]...)
	return err
}

// LastFlags joins lists of arguments, and leaves out each flag that is given again later, as electrod refuses a repeat.
func LastFlags(lists ...[]string) (kept []string) {
	name := func(arg string) string {
		flag, _, _ := strings.Cut(arg, "=")
		return strings.ReplaceAll(flag, "_", "-")
	}
	args := slices.Concat(lists...)
	for i := 0; i < len(args); i++ {
		sameFlag := func(later string) bool { return name(later) == name(args[i]) }
		repeated := strings.HasPrefix(args[i], "--") && slices.ContainsFunc(args[i+1:], sameFlag)
		if !repeated {
			kept = append(kept, args[i])
		} else if !strings.Contains(args[i], "=") {
			i++ // its value
		}
	}
	return kept
}

// AwaitReady waits until wallets are answered.
func (e *Electrod) AwaitReady(ctx context.Context) error {
	return e.Await(ctx, func() error {
		c, err := Dial(e.TCP)
		if err != nil {
			return err
		}
		defer c.Close()
		return c.Call(nil, "server.banner")
	})
}
