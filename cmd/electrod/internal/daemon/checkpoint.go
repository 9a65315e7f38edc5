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
	"time"

	"electrod/cmd/electrod/internal/admin"
	"electrod/internal/disk"
	"electrod/internal/wait"
	"electrod/store"
)

// A running server makes checkpoints for whoever connects to a socket in its data
// directory, so only those who can read the index can ask. It keeps each until
// that connection closes.
const checkpointSocket = "checkpoint.sock"

type checkpointReply struct{ Dir, Error string } // Dir is inside the data directory

func (d *Daemon) serveCheckpoints(ctx context.Context) {
	path := admin.SocketPath(d.lock.File, checkpointSocket)
	_ = os.Remove(path) // left by a kill
	listener, err := net.Listen("unix", path)
	if err != nil {
		d.log.Warn("snapshots can be taken only while electrod is stopped", "reason", err)
		return
	}
	d.acceptCheckpoints(ctx, listener)
}

// acceptCheckpoints outlasts a failure to accept, such as having no descriptors left. It closes listener.
func (d *Daemon) acceptCheckpoints(ctx context.Context, listener net.Listener) {
	const retryEvery = 100 * time.Millisecond
	defer listener.Close()
	stopWatching := context.AfterFunc(ctx, func() { _ = listener.Close() })
	defer stopWatching()
	var loans sync.WaitGroup
	defer loans.Wait()
	logged := false
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			if !logged {
				d.log.Warn("cannot accept requests for snapshots for now", "reason", err)
				logged = true
			}
			_ = wait.Sleep(ctx, retryEvery) // if ctx ends, the listener closes
			continue
		}
		logged = false

		dir, err := d.store.Checkpoint()
		if err != nil {
			_ = json.NewEncoder(conn).Encode(checkpointReply{Error: err.Error()})
			_ = conn.Close()
			continue
		}
		loans.Go(func() { d.lendCheckpoint(ctx, conn, dir) })
	}
}

// lendCheckpoint names dir to the borrower, and deletes it when the borrower hangs up.
func (d *Daemon) lendCheckpoint(ctx context.Context, conn net.Conn, dir string) {
	defer conn.Close()
	stopWatching := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stopWatching()
	inside, _ := filepath.Rel(d.config.DataDir, dir)
	_ = json.NewEncoder(conn).Encode(checkpointReply{Dir: inside})
	_, _ = io.Copy(io.Discard, conn)
	_ = os.RemoveAll(dir)
}

// checkpoint gets one from the running server. If there is none, the locked data directory
// itself will do, and needs no hard links.
func (d *Daemon) checkpoint(ctx context.Context) (dir string, release func(), err error) {
	err = d.lockIfPresent()
	if errors.Is(err, disk.ErrLocked) {
		return d.borrowCheckpoint(ctx)
	}
	if err != nil {
		return "", nil, err
	}
	// Opening would write to an index of a later format.
	if _, err := store.Inspect(ctx, d.config.DataDir); err != nil {
		return "", nil, err
	}
	return d.config.DataDir, func() {}, d.settleIndex()
}

// settleIndex opens and closes the index, which moves what its log holds into tables.
func (d *Daemon) settleIndex() error {
	index, err := store.Open(d.config.DataDir, nil, d.plan.store)
	if err != nil {
		return err
	}
	defer index.Close()
	snap := index.Snapshot()
	defer snap.Release()
	if snap.ResumeState() != nil {
		return errors.New("the first sync has not finished; run electrod index")
	}
	return nil
}

func (d *Daemon) borrowCheckpoint(ctx context.Context) (dir string, release func(), err error) {
	dataDir, err := os.Open(d.config.DataDir)
	if err != nil {
		return "", nil, err
	}
	defer dataDir.Close()
	conn, err := net.Dial("unix", admin.SocketPath(dataDir, checkpointSocket))
	if err != nil {
		const cure = "wait until it is serving, or stop it"
		return "", nil, fmt.Errorf("the electrod that is using %s takes no snapshots yet; %s", d.config.DataDir, cure)
	}
	hangUp := func() { _ = conn.Close() }
	context.AfterFunc(ctx, hangUp)
	var reply checkpointReply
	err = json.NewDecoder(conn).Decode(&reply)
	if reply.Error != "" {
		err = errors.New(reply.Error)
	}
	if err != nil {
		hangUp()
		return "", nil, err
	}
	return filepath.Join(d.config.DataDir, reply.Dir), hangUp, nil
}
