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

	"electrod/internal/wait"
)

const socketName = "admin.sock"

// SocketPath goes through the open directory if its name is too long for a socket's address.
func SocketPath(dataDir *os.File, name string) string {
	path := filepath.Join(dataDir.Name(), name)
	if len(path) < 100 {
		return path
	}
	return fmt.Sprintf("/proc/self/fd/%d/%s", dataDir.Fd(), name)
}

func newConn(ctx context.Context, socket net.Conn, handler jsonrpc2.Handler) *jsonrpc2.Conn {
	quiet := jsonrpc2.SetLogger(log.New(io.Discard, "", 0))
	return jsonrpc2.NewConn(ctx, jsonrpc2.NewPlainObjectStream(socket), handler, quiet)
}

// Serve takes commands until ctx ends. The caller holds the directory's lock.
func (s *Server) Serve(ctx context.Context, dataDir *os.File) error {
	const retryEvery = 100 * time.Millisecond
	path := SocketPath(dataDir, socketName)
	_ = os.Remove(path) // left by a kill
	listener, err := net.Listen("unix", path)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := os.Chmod(path, 0o600); err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { _ = listener.Close() })
	defer stop()
	var operators sync.WaitGroup
	defer operators.Wait()
	for {
		socket, err := listener.Accept()
		if err != nil { // such as having no descriptors left
			if wait.Sleep(ctx, retryEvery) != nil {
				return nil
			}
			continue
		}
		operators.Go(func() { <-newConn(ctx, socket, jsonrpc2.HandlerWithError(s.answer)).DisconnectNotify() })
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
	err = conn.Call(ctx, string(command), request, result)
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
	return net.Dial("unix", SocketPath(dir, socketName))
}
