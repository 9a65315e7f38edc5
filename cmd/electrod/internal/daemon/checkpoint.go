package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"

	"electrod/internal/disk"
	"electrod/store"
)

// A running server makes checkpoints for whoever connects to a socket in its data
// directory, so only those who can read the index can ask. It keeps each until
// that connection closes.
const checkpointSocket = "checkpoint.sock"

type checkpointReply struct{ Dir, Error string } // Dir is inside the data directory

// socketPath goes through the open directory if its name is too long for a socket's address.
func socketPath(dataDir *os.File) string {
	if path := filepath.Join(dataDir.Name(), checkpointSocket); len(path) < 100 {
		return path
	}
	return fmt.Sprintf("/proc/self/fd/%d/%s", dataDir.Fd(), checkpointSocket)
}

func (d *Daemon) serveCheckpoints(ctx context.Context) {
	path := socketPath(d.lock)
	_ = os.Remove(path) // left by a kill
	listener, err := net.Listen("unix", path)
	if err != nil {
		d.log.Warn("snapshots can be taken only while electrod is stopped", "reason", err)
		return
	}
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	var loans sync.WaitGroup
	defer loans.Wait()
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		dir, err := d.store.Checkpoint()
		if err != nil {
			_ = json.NewEncoder(conn).Encode(checkpointReply{Error: err.Error()})
			_ = conn.Close()
			continue
		}
		loans.Go(func() { d.lendCheckpoint(ctx, conn, dir) })
	}
}

func (d *Daemon) lendCheckpoint(ctx context.Context, conn net.Conn, dir string) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	inside, _ := filepath.Rel(d.config.DataDir, dir)
	_ = json.NewEncoder(conn).Encode(checkpointReply{Dir: inside})
	_, _ = io.Copy(io.Discard, conn)
	_ = os.RemoveAll(dir)
}

// checkpoint gets one from the running server, or makes it if there is none.
func (d *Daemon) checkpoint(ctx context.Context) (dir string, release func(), err error) {
	if err := d.lockIfPresent(); errors.Is(err, disk.ErrLocked) {
		return d.borrowCheckpoint(ctx)
	} else if err != nil {
		return "", nil, err
	}
	if _, err := store.Inspect(ctx, d.config.DataDir); err != nil { // opening would write to an index of a later format
		return "", nil, err
	}
	if d.store, err = store.Open(d.config.DataDir, nil, d.plan.store); err == nil {
		dir, err = d.store.Checkpoint()
	}
	return dir, func() { _ = os.RemoveAll(dir) }, err
}

func (d *Daemon) borrowCheckpoint(ctx context.Context) (dir string, release func(), err error) {
	dataDir, err := os.Open(d.config.DataDir)
	if err != nil {
		return "", nil, err
	}
	defer dataDir.Close()
	conn, err := net.Dial("unix", socketPath(dataDir))
	if err != nil {
		return "", nil, fmt.Errorf("the electrod that is using %s takes no snapshots yet; wait until it is serving, or stop it", d.config.DataDir)
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	var reply checkpointReply
	if err = json.NewDecoder(conn).Decode(&reply); reply.Error != "" {
		err = errors.New(reply.Error)
	}
	return filepath.Join(d.config.DataDir, reply.Dir), func() { _ = conn.Close() }, err
}
