package node

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"electrod/internal/chain"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// watching is a watcher at work, with what it has delivered and logged.
type watching struct {
	t      *testing.T
	events chan Event
	log    rigtest.Log
	stop   func()
}

func startWatching(t *testing.T, run func(context.Context, *slog.Logger, func(Event))) *watching {
	w := &watching{t: t, events: make(chan Event, 1000)}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		run(ctx, slog.New(slog.NewTextHandler(&w.log, nil)), func(e Event) { w.events <- e })
	})
	w.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(w.stop)
	return w
}

func watch(t *testing.T, c *Client) *watching {
	return startWatching(t, func(ctx context.Context, log *slog.Logger, deliver func(Event)) {
		c.Notifier().Watch(ctx, log, deliver)
	})
}

// expect fails unless these are the next events.
func (w *watching) expect(events ...Event) {
	w.t.Helper()
	for _, want := range events {
		select {
		case got := <-w.events:
			if got != want {
				w.t.Fatalf("got %+v, want %+v\n%s", got, want, &w.log)
			}
		case <-rigtest.Context(w.t).Done():
			w.t.Fatalf("%+v never came\n%s", want, &w.log)
		}
	}
}

func (w *watching) expectLogged(text string, times int) {
	w.t.Helper()
	got := strings.Count(w.log.String(), text)
	if got != times {
		w.t.Errorf("%q was logged %d times, want %d:\n%s", text, got, times, &w.log)
	}
}

var (
	polled    = Event{Kind: Subscribed}
	connected = []Event{{Kind: Subscribed}, {Kind: Gap}} // to btcd
	tipMoved  = Event{Kind: TipMoved}
)

func TestBtcdAnnouncesPaymentsBlocksAndReorgs(t *testing.T) {
	t.Parallel()
	blocks := matureChain()
	btcd := rigtest.Btcd(t, blocks)
	w := watch(t, clientOf(t, &btcd.RPC))
	w.expect(connected...)

	rigtest.Submit(t, &btcd.RPC, extend(blocks, 1)[len(blocks):]...)
	w.expect(tipMoved)

	longer := extend(extend(blocks, 2), 2)
	rigtest.Submit(t, &btcd.RPC, longer[len(blocks):]...)
	w.expect(tipMoved, tipMoved, tipMoved) // one block off, and two on

	payment := spendFirstReward(blocks)
	check(t, btcd.Send(t.Context(), payment))
	w.expect(Event{Kind: TxAdded, TxID: chain.TxID(payment.TxHash())})
}

func TestBtcdIsFollowedAgainAfterARestart(t *testing.T) {
	t.Parallel()
	btcd := rigtest.Btcd(t, nil)
	w := watch(t, clientOf(t, &btcd.RPC))
	w.expect(connected...)

	btcd.Kill()
	w.expect(polled)
	check(t, btcd.Start(rigtest.Context(t)))
	w.expect(connected...)
	rigtest.Submit(t, &btcd.RPC, matureChain()[1])
	w.expect(tipMoved)
}

func TestARefusedWebSocketIsTriedAgain(t *testing.T) {
	t.Parallel()
	proxy := startProxy(t, rigtest.Btcd(t, nil))
	var tries atomic.Int32
	proxy.Set(func(w http.ResponseWriter, r *http.Request, _ string, node http.Handler) {
		if r.URL.Path == "/ws" && tries.Add(1) == 1 {
			http.NotFound(w, r)
			return
		}
		node.ServeHTTP(w, r)
	})
	w := watch(t, clientOf(t, &proxy.RPC))
	w.expect(polled)
	w.expect(connected...)
	w.expectLogged("cannot use btcd's WebSocket", 1)
}

func TestWatchStopsDuringAHandshakeThatHangs(t *testing.T) {
	t.Parallel()
	proxy := startProxy(t, rigtest.Btcd(t, nil))
	reached := make(chan struct{})
	proxy.Set(func(w http.ResponseWriter, r *http.Request, _ string, node http.Handler) {
		if r.URL.Path == "/ws" {
			close(reached)
			<-t.Context().Done() // only after Watch has returned; TestMain then looks for leaks
		}
		node.ServeHTTP(w, r)
	})
	w := watch(t, clientOf(t, &proxy.RPC))
	select {
	case <-reached:
	case <-rigtest.Context(t).Done():
		t.Fatal("the WebSocket was never dialled")
	}
	w.stop()
	w.expectLogged("cannot use", 0)
}

func TestCoreIsNeverAskedForAWebSocket(t *testing.T) {
	t.Parallel()
	proxy := startProxy(t, rigtest.Bitcoind(t, rig.NodeOptions{}, nil))
	for name, builtWithZMQ := range map[string]bool{"ZMQ off": true, "built without ZMQ": false} {
		t.Run(name, func(t *testing.T) {
			proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
				if r.Method != http.MethodPost {
					t.Errorf("the node was sent %s %s", r.Method, r.URL)
				}
				if !builtWithZMQ && strings.Contains(text, "getzmqnotifications") {
					node = results(nil)
				}
				node.ServeHTTP(w, r)
			})
			w := watch(t, clientOf(t, &proxy.RPC))
			w.expect(polled)
			w.stop()
			w.expectLogged("the node publishes no ZMQ, so it is polled", 1)
		})
	}
}

func TestAFailedZMQSubscribeIsTriedAgain(t *testing.T) {
	t.Parallel()
	bitcoind := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, nil)
	c := clientOf(t, &bitcoind.RPC)
	failures := 2
	failAtFirst := func(ctx context.Context, to source, deliver func(Event)) (*subscription, error) {
		if failures > 0 {
			failures--
			return nil, errors.New("too many open files")
		}
		return c.Notifier().subscribe(ctx, to, deliver)
	}
	w := startWatching(t, func(ctx context.Context, log *slog.Logger, deliver func(Event)) {
		flaky := watcher{client: c, log: log, deliver: deliver, subscribe: failAtFirst, recheckPause: time.Hour}
		flaky.run(ctx)
	})
	w.expect(polled, Event{Kind: Subscribed, Complete: true})
	w.expectLogged("cannot use the node's ZMQ", 1)

	blocks := matureChain()[:1]
	rigtest.Eventually(t, func() error { // the first messages on a new socket are lost
		blocks = extend(blocks, 0)
		rigtest.Submit(t, &bitcoind.RPC, blocks[len(blocks)-1])
		if len(w.events) == 0 {
			return errors.New("no block was announced")
		}
		return nil
	})
	w.expect(Event{Kind: Gap, Complete: true}, Event{Kind: TipMoved, Complete: true})
}

func TestZMQIsLookedForAsSoonAsTheNodeIsBack(t *testing.T) {
	t.Parallel()
	bitcoind := rigtest.Bitcoind(t, rig.NodeOptions{}, nil)
	c := clientOf(t, &bitcoind.RPC)
	w := startWatching(t, func(ctx context.Context, log *slog.Logger, deliver func(Event)) {
		patient := watcher{client: c, log: log, deliver: deliver, subscribe: c.Notifier().subscribe, recheckPause: time.Hour}
		patient.run(ctx)
	})
	w.expect(polled)
	restart(t, bitcoind, "-zmqpubsequence=tcp://"+rig.FreeAddr())
	_, err := c.BestHash(t.Context()) // as the follower does
	check(t, err)
	w.expect(Event{Kind: Subscribed, Complete: true})
}
