package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/internal/snapshot"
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
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
		dir, err := d.store.Checkpoint()
		if err != nil {
			_ = json.NewEncoder(conn).Encode(checkpointReply{Error: err.Error()})
		} else {
			inside, _ := filepath.Rel(d.config.DataDir, dir)
			_ = json.NewEncoder(conn).Encode(checkpointReply{Dir: inside})
			_, _ = io.Copy(io.Discard, conn)
			_ = os.RemoveAll(dir)
		}
		stop()
		_ = conn.Close()
	}
}

// checkpoint gets one from the running server, or makes it if there is none.
func (d *Daemon) checkpoint(ctx context.Context) (dir string, release func(), err error) {
	if err = d.lockIfPresent(); err == nil {
		if d.store, err = store.Open(d.config.DataDir, nil, d.plan.store); err == nil {
			dir, err = d.store.Checkpoint()
		}
		return dir, func() { _ = os.RemoveAll(dir) }, err
	} else if !errors.Is(err, disk.ErrLocked) {
		return "", nil, err
	}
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

// Snapshot copies the index of a running or stopped server into dir.
func (d *Daemon) Snapshot(ctx context.Context, dir string) error {
	return d.run(ctx, func(ctx context.Context, _ *sync.WaitGroup) error {
		if err := d.needIndex(); err != nil {
			return err
		}
		checkpoint, release, err := d.checkpoint(ctx)
		if err != nil {
			return err
		}
		defer release()
		m, err := snapshot.Write(ctx, checkpoint, dir)
		if err == nil {
			d.log.Info("the snapshot is done", "dir", dir, "height", m.Height)
		}
		return err
	})
}

// Restore makes the snapshot in dir the index, and brings it to the node's tip.
func (d *Daemon) Restore(ctx context.Context, dir string) error {
	return d.index(ctx, func(ctx context.Context) error {
		c := d.config
		m, err := snapshot.Read(dir)
		if err != nil {
			return err
		} else if m.Genesis != c.Network.GenesisHash() {
			return fmt.Errorf("%s is a snapshot of %s, but network is %s", dir, chain.DescribeGenesis(m.Genesis), c.Network.Name)
		}
		if err := d.needNoIndex(); err != nil {
			return err
		}
		if err := d.checkNode(ctx, nil); err != nil {
			return err
		}
		if known, err := d.node.Knows(ctx, m.Tip); err != nil {
			return err
		} else if !known {
			return fmt.Errorf("the node at %s does not have the snapshot's block %d; let it catch up, or check that it is on the same chain", d.node.URL(), m.Height)
		}

		draft := filepath.Join(c.DataDir, "restoring")
		if err := d.makeDataDir(); err != nil {
			return err
		}
		if err := d.needNoIndex(); err != nil { // now under the lock
			return err
		}
		defer func() { _ = os.RemoveAll(draft) }()
		if err := errors.Join(os.RemoveAll(draft), m.Extract(ctx, dir, draft)); err != nil {
			return err
		}
		return disk.Rename(store.Dir(draft), store.Dir(c.DataDir))
	})
}

func (d *Daemon) needIndex() error {
	_, err := store.Inspect(d.config.DataDir)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no index in %s; correct data_dir, or run electrod index", d.config.DataDir)
	}
	return err
}

func (d *Daemon) needNoIndex() error {
	if _, err := os.Stat(store.Dir(d.config.DataDir)); err == nil {
		return fmt.Errorf("%s exists, and restore never overwrites an index; move it away, or set another data_dir", store.Dir(d.config.DataDir))
	}
	return d.lockIfPresent()
}
