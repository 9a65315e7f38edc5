package daemon

// These tests run the real daemon in the test's own process, where budgets can
// be made tiny, and where the race detector and the leak check see everything.

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"go.uber.org/goleak"

	"electrod/cmd/electrod/internal/config"
	"electrod/internal/size"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/node"
	"electrod/server/discovery"
	"electrod/store"
	"electrod/store/elastic"
	"electrod/sync/bulk"
	"electrod/sync/live"
	"electrod/sync/view"
)

func TestMain(m *testing.M) {
	if spec := os.Getenv(victimVariable); spec != "" {
		runVictim(spec)
	}
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"),
		goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
}

var (
	check = rigtest.Check

	// tiny makes the window evict at once, runs hold a few records, and merges take several passes.
	tiny  = bulk.Budget{Fetchers: 3, Mergers: 2, Memory: 48 * size.KiB, Checkpoint: 30 * time.Millisecond}
	roomy = bulk.NewBudget(256 * size.MiB)

	// Segments are small, and the filters have room for only some of their units.
	smallStore = store.Options{
		Cache: size.MiB, TxidCache: size.MiB, WriteBuffers: 4 * size.MiB, BackgroundJobs: 1,
		FilterPolicy: elastic.Elastic, FilterMemory: 3 * size.KiB, SegmentKeys: 16,
	}
)

// testFlags keep every limit and every fold out of the way until a test asks for one.
var testFlags = []string{
	"--listen.tcp=127.0.0.1:0", "--listen.ws=127.0.0.1:0", "--listen.tls=", "--listen.http=",
	"--node.blocks-dir=", // so that blocks come from the node, unless a test names its files
	"--node.timeout=1m", "--index.fold-share=1e9",
	"--limits.trusted=127.0.0.1", "--limits.max-connections=1000", "--limits.max-connections-per-address=1000",
	"--limits.work-share=1", "--limits.work-burst=1h",
	"--limits.handshake-timeout=1h", "--limits.idle-timeout=1h", "--limits.write-timeout=1h",
}

// setup says how to run a daemon. Zero fields have defaults.
type setup struct {
	dir        string
	node       *rig.RPC
	budget     bulk.Budget
	undoBlocks int
	adjust     func(*config.Config, *plan)
	internet   discovery.Internet
}

// newDaemon makes a daemon as the command line does, and then shrinks its plan.
func newDaemon(s setup, log io.Writer) (*Daemon, error) {
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	config.AddFlags(flags)
	args := append(s.node.Flags(), "--data-dir", s.dir, "--index.undo-blocks", fmt.Sprint(s.undoBlocks))
	if err := flags.Parse(append(args, testFlags...)); err != nil {
		return nil, err
	}
	c, err := config.Load(flags, config.Machine{})
	if err != nil {
		return nil, err
	}
	d := New(c, "test", log)
	d.internet = s.internet
	d.plan.store = smallStore
	d.plan.syncBudget = roomy
	if s.budget != (bulk.Budget{}) {
		d.plan.syncBudget = s.budget
	}
	d.plan.clients = size.GiB
	d.plan.clientDescriptors = 1000
	// Go has one memory limit for the whole process, which here also holds the chains and the model.
	d.plan.syncHeap = math.MaxInt64
	d.plan.servingHeap = math.MaxInt64
	if s.adjust != nil {
		s.adjust(c, &d.plan)
	}
	return d, nil
}

// openDaemon stops after the index is open, for a test that takes the later steps itself. The caller closes it.
func openDaemon(ctx context.Context, s setup) (*Daemon, error) {
	d, err := newDaemon(s, io.Discard)
	if err != nil {
		return nil, err
	}
	if err := d.open(ctx); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

// syncToNextCommit runs the first sync and interrupts it at its next commit.
func syncToNextCommit(ctx context.Context, d *Daemon) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	views := 0
	d.feed.Listen(func(view.Change) {
		views++
		if views > 1 { // the first shows the index as it was opened
			cancel()
		}
	})
	_, err := d.firstSync(ctx)
	return err
}

// stack is a daemon that is serving.
type stack struct {
	*Daemon
	t        *testing.T
	dir      string
	logged   *rigtest.Log
	follower *live.Follower
	addr     string
	wsAddr   string
	stop     func()
}

var listeningLine = regexp.MustCompile(`msg=listening tcp=(\S+) ws=(\S+)`)

// start runs Serve, and returns once wallets are answered.
func start(t *testing.T, s setup) *stack {
	t.Helper()
	if s.dir == "" {
		s.dir = t.TempDir()
	}
	logged := new(rigtest.Log)
	d, err := newDaemon(s, logged)
	check(t, err)
	st := &stack{Daemon: d, t: t, dir: s.dir, logged: logged}

	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := d.Serve(ctx, Reloads{}); err != nil {
			t.Errorf("the daemon stopped: %v", err)
		}
	}()
	st.stop = func() {
		cancel()
		<-ended
	}
	t.Cleanup(st.stop)

	awaitReady(t, d, ended)
	addresses := listeningLine.FindStringSubmatch(logged.String())
	if addresses == nil {
		t.Fatalf("the log gives no addresses:\n%s", logged)
	}
	st.addr = addresses[1]
	st.wsAddr = addresses[2]
	st.follower = d.follower.Load()
	return st
}

// awaitReady waits as long as the sync makes progress, so that a long chain on a busy machine is no failure.
func awaitReady(t *testing.T, d *Daemon, ended <-chan struct{}) {
	t.Helper()
	for ready := false; !ready; {
		before := d.progress.Report().Work
		rigtest.Eventually(t, func() error {
			select {
			case <-ended:
				t.FailNow()
			default:
			}
			err := d.ready()
			ready = err == nil
			now := d.progress.Report().Work
			if now.Phase != before.Phase || now.Height > before.Height {
				return nil
			}
			return err
		})
	}
}

func (st *stack) dial() *rig.Client { return rigtest.Dial(st.t, st.addr) }

// expect checks every answer, at once.
func (st *stack) expect(m *model.Model) {
	st.t.Helper()
	c := st.dial()
	defer c.Close()
	check(st.t, c.Compare(m))
}

// reach waits for m's tip and then checks every answer. Nothing else may still be due.
func (st *stack) reach(m *model.Model) {
	st.t.Helper()
	st.follower.Deliver(node.Event{Kind: node.Gap})
	rigtest.Eventually(st.t, func() error {
		if st.t.Failed() {
			st.t.FailNow()
		}
		c := st.dial() // anew, since a server that is not ready hangs up
		defer c.Close()
		return c.Compare(m)
	})
}

// verify checks what no answer shows, such as a row that has outlived its block.
func (st *stack) verify() {
	st.t.Helper()
	snap := st.store.Snapshot()
	defer snap.Release()
	_, err := snap.Check(st.t.Context(), func(string) {})
	check(st.t, err)
	source := live.BlockSource{Ctx: st.t.Context(), Fetcher: st.nodes.Fetcher}
	for h := max(1, snap.Tip().Height-20); h <= snap.Tip().Height; h++ {
		check(st.t, snap.CheckBlock(h, source))
	}
}
