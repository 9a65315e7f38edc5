package daemon

import (
	"context"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"

	"electrod/cmd/electrod/internal/admin"
	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rigtest"
	"electrod/store"
)

// exhaustedListener fails at first, as in a process that has no descriptors left.
type exhaustedListener struct {
	net.Listener
	failures int
}

func (l *exhaustedListener) Accept() (net.Conn, error) {
	if l.failures > 0 {
		l.failures--
		return nil, syscall.EMFILE
	}
	return l.Listener.Accept()
}

func TestTheCheckpointSocketOutlastsAFailureToAccept(t *testing.T) {
	blocks := rigtest.Chain(chaingen.Shape{TxsPerBlock: 1})
	sim := rigtest.Simnode(t, chain.Regtest, blocks[:4])
	log := new(rigtest.Log)
	d, err := newDaemon(setup{dir: t.TempDir(), node: &sim.RPC}, log)
	check(t, err)
	defer d.close()
	check(t, d.open(t.Context()))
	_, err = d.firstSync(t.Context())
	check(t, err)
	listener, err := net.Listen("unix", admin.SocketPath(d.lock.File, checkpointSocket))
	check(t, err)

	ctx, cancel := context.WithCancel(rigtest.Context(t))
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer cancel()
	tasks.Go(func() { d.acceptCheckpoints(ctx, &exhaustedListener{Listener: listener, failures: 3}) })

	dir, release, err := d.borrowCheckpoint(ctx)
	check(t, err)
	defer release()
	info, err := store.Inspect(ctx, dir)
	check(t, err)
	if info.Tip.Height != 3 {
		t.Errorf("the checkpoint is at height %d, want 3", info.Tip.Height)
	}
	if strings.Count(log.String(), "too many open files") != 1 {
		t.Errorf("want the cause logged once:\n%s", log)
	}
}
