// Package admin is both ends of the socket through which an operator sees and steers a running server.
// The socket is in the data directory, so only the index's owner can use it.
package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sourcegraph/jsonrpc2"
	"golang.org/x/time/rate"

	"electrod/internal/wait"
)

const socketName = "admin.sock"

// socketPath goes through the open directory if its name is too long for a socket's address.
func socketPath(dataDir *os.File) string {
	path := filepath.Join(dataDir.Name(), socketName)
	if len(path) < 100 {
		return path
	}
	return fmt.Sprintf("/proc/self/fd/%d/%s", dataDir.Fd(), socketName)
}

func newConn(ctx context.Context, socket net.Conn, handler jsonrpc2.Handler) *jsonrpc2.Conn {
	quiet := jsonrpc2.SetLogger(log.New(io.Discard, "", 0))
	return jsonrpc2.NewConn(ctx, jsonrpc2.NewPlainObjectStream(socket), handler, quiet)
}

// Listen opens the socket. The caller holds the directory's lock.
func Listen(dataDir *os.File) (net.Listener, error) {
	path := socketPath(dataDir)
	_ = os.Remove(path) // left by a kill
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// Serve takes commands until ctx ends, and closes the listener.
func (s *Server) Serve(ctx context.Context, listener net.Listener, dataDir string) {
	const retryEvery = 100 * time.Millisecond
	defer listener.Close()
	stop := context.AfterFunc(ctx, func() { _ = listener.Close() })
	defer stop()
	var operators sync.WaitGroup
	defer operators.Wait()
	logFailure := rate.Sometimes{Interval: time.Minute}
	for {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			operators.Go(func() { s.serveConn(ctx, socket, dataDir) })
		case ctx.Err() != nil:
			return
		default: // such as having no descriptors left
			logFailure.Do(func() { s.Log.Warn("cannot accept commands for now", "reason", err) })
			_ = wait.Sleep(ctx, retryEvery) // if ctx ends, the listener closes
		}
	}
}

// serveConn deletes the checkpoints that it has lent once the operator hangs up.
func (s *Server) serveConn(ctx context.Context, socket net.Conn, dataDir string) {
	var mu sync.Mutex // held while one is made
	var lent []string
	answer := func(ctx context.Context, conn *jsonrpc2.Conn, call *jsonrpc2.Request) (any, error) {
		if Command(call.Method) != Checkpoint {
			return s.answer(ctx, conn, call)
		}
		mu.Lock()
		defer mu.Unlock()
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		dir, err := s.Checkpoint()
		if err != nil {
			return nil, err
		}
		lent = append(lent, dir)
		return filepath.Rel(dataDir, dir)
	}
	<-newConn(ctx, socket, jsonrpc2.HandlerWithError(answer)).DisconnectNotify()
	mu.Lock()
	defer mu.Unlock()
	for _, dir := range lent {
		_ = os.RemoveAll(dir)
	}
}

// Call runs one command on the server that is using dataDir.
func Call(ctx context.Context, dataDir string, command Command, request Request, result any) error {
	socket, err := dial(dataDir)
	if errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("%w; run this as the user that electrod runs as, or as root", err)
	}
	if err != nil {
		const cure = "start one or wait for it, and give this command the same configuration"
		return fmt.Errorf("no electrod has the index in %s open; %s", dataDir, cure)
	}
	conn := newConn(ctx, socket, nil) // the server makes no requests
	defer func() { _ = conn.Close() }()
	return call(ctx, conn, command, request, result)
}

// BorrowCheckpoint has the server that is using dataDir make one. It lasts until release, or until ctx ends.
func BorrowCheckpoint(ctx context.Context, dataDir string) (dir string, release func(), err error) {
	socket, err := dial(dataDir)
	if err != nil {
		return "", nil, NoCheckpointsYet(dataDir)
	}
	conn := newConn(ctx, socket, nil)
	release = func() { _ = conn.Close() }
	if err := call(ctx, conn, Checkpoint, Request{}, &dir); err != nil {
		release()
		return "", nil, err
	}
	return filepath.Join(dataDir, dir), release, nil
}

// NoCheckpointsYet is the refusal of an electrod that is still indexing.
func NoCheckpointsYet(dataDir string) error {
	const cure = "wait until it is serving, or stop it"
	return fmt.Errorf("the electrod that is using %s takes no snapshots yet; %s", dataDir, cure)
}

func call(ctx context.Context, conn *jsonrpc2.Conn, command Command, request Request, result any) error {
	err := conn.Call(ctx, string(command), request, result)
	if refusal, ok := errors.AsType[*jsonrpc2.Error](err); ok {
		return errors.New(refusal.Message)
	}
	return err
}

func dial(dataDir string) (net.Conn, error) {
	dir, err := os.Open(dataDir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return net.Dial("unix", socketPath(dir))
}
