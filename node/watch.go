package node

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"electrod/internal/chain"
	"electrod/internal/wait"
)

// EventKind says what the node announced.
type EventKind byte

// The kinds of Event.
const (
	TipMoved   EventKind = iota // a block was connected or disconnected
	TxAdded                     // to the mempool
	TxRemoved                   // from the mempool, other than by being mined
	Gap                         // mempool events may have been lost
	Subscribed                  // not from the node: the source of events has changed
)

// Event is a hint from ZMQ or from btcd's WebSocket. The node's RPC answers remain the truth.
type Event struct {
	Kind     EventKind
	TxID     chain.TxID
	Sequence Sequence // 0 from btcd
	// Complete means that the source announces every change to the mempool.
	Complete bool
}

// source is where a node announces changes. It is the zero value if the node offers nothing of use.
type source struct {
	address, topic string // of ZMQ
	webSocket      bool   // btcd's
}

func (s source) complete() bool { return s.topic == sequenceTopic }

// subscription delivers events from a goroutine of its own.
type subscription struct {
	stop func()          // returns after the last event has been delivered
	lost <-chan struct{} // closed when the connection breaks; nil if it mends itself
}

// retryPause follows a failure.
const retryPause = time.Second

// Notifier hears of blocks and transactions, by the node's ZMQ or btcd's WebSocket.
type Notifier struct{ client *Client }

// Notifier gives that part of the Client.
func (c *Client) Notifier() Notifier { return Notifier{c} }

// Watch passes the node's announcements to deliver until ctx ends. Unless Options.ZMQ
// is given it asks the node where it publishes. It asks again when the node
// comes back, and now and then. deliver must be safe for concurrent use.
func (n Notifier) Watch(ctx context.Context, log *slog.Logger, deliver func(Event)) {
	w := watcher{client: n.client, log: log, deliver: deliver, subscribe: n.subscribe, recheckPause: 30 * time.Second}
	w.run(ctx)
}

// watcher keeps up a subscription to the best source that the node offers.
type watcher struct {
	client    *Client
	log       *slog.Logger
	deliver   func(Event)
	subscribe func(context.Context, source, func(Event)) (*subscription, error)

	recheckPause time.Duration // between looks at where the node publishes

	node    *endpoint // whose source it is
	source  source
	active  *subscription // to source, or nil
	backoff wait.Backoff  // reset unless the last try at subscribing to source failed
}

func (w *watcher) run(ctx context.Context) {
	defer w.unsubscribe()
	returned := wait.NewSignal()
	w.client.OnReturn(returned.Notify)
	for ctx.Err() == nil {
		pause := w.step(ctx)
		var lost <-chan struct{}
		if w.active != nil {
			lost = w.active.lost
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		case <-returned:
		case <-lost:
			w.unsubscribe()
			w.log.Info("btcd's WebSocket has closed, so the node is polled until it is back")
			w.deliver(Event{Kind: Subscribed})
			_ = wait.Sleep(ctx, retryPause) // the loop looks at ctx
		}
	}
}

// step subscribes if there is need, and says when to look again.
func (w *watcher) step(ctx context.Context) (pause time.Duration) {
	node := w.client.conn.endpoint.Load()
	if w.node != nil && w.node != node {
		w.unsubscribe()
		w.deliver(Event{Kind: Gap}) // each node has its own mempool, and counts its own changes
	}
	w.node = node
	found, err := w.client.Notifier().findSource(ctx)
	if err != nil {
		return retryPause // the follower's Monitor reports the node's faults
	}
	if found != w.source {
		w.unsubscribe()
		w.source = found
		w.backoff.Reset()
	}
	if w.active != nil {
		return w.recheckPause
	}
	w.active, err = w.subscribe(ctx, found, w.deliver)
	if err != nil {
		if w.backoff.IsReset() && ctx.Err() == nil {
			w.reportFailure(err)
		}
		w.backoff.First = retryPause
		w.backoff.Longest = w.recheckPause
		return w.backoff.Next()
	}
	w.backoff.Reset()
	w.reportSubscription()
	return w.recheckPause
}

func (w *watcher) unsubscribe() {
	if w.active != nil {
		w.active.stop()
		w.active = nil
	}
}

func (w *watcher) reportFailure(err error) {
	if w.source.webSocket {
		w.log.Warn("cannot use btcd's WebSocket, so it is polled; let any proxy in front of it pass /ws", "reason", err)
	} else {
		w.log.Warn("cannot use the node's ZMQ, so it is polled", "address", w.source.address, "reason", err)
	}
	w.deliver(Event{Kind: Subscribed})
}

func (w *watcher) reportSubscription() {
	w.deliver(Event{Kind: Subscribed, Complete: w.source.complete()})
	switch {
	case w.source.webSocket:
		w.deliver(Event{Kind: Gap}) // btcd does not repeat what it announced before
		w.log.Info("following btcd's WebSocket, as it publishes no ZMQ")
	case w.source.address != "":
		w.log.Info("following the node's ZMQ", "address", w.source.address, "topic", w.source.topic)
	default:
		w.log.Info("the node publishes no ZMQ, so it is polled; electrod doctor gives the line for instant updates")
	}
}

func (n Notifier) subscribe(ctx context.Context, to source, deliver func(Event)) (*subscription, error) {
	switch {
	case to.webSocket:
		return n.subscribeWebSocket(ctx, deliver)
	case to.address != "":
		return subscribeZMQ(to, deliver)
	}
	return &subscription{stop: func() {}}, nil
}

// ZMQEndpoint says where Watch would listen to ZMQ, and whether the mempool is announced there.
func (n Notifier) ZMQEndpoint(ctx context.Context) (address string, complete bool, err error) {
	found, err := n.findSource(ctx)
	return found.address, found.complete(), err
}

func (n Notifier) findSource(ctx context.Context) (source, error) {
	configured := n.client.conn.endpoint.Load().ZMQ
	type notifier struct{ Type, Address string }
	notifiers, err := call[[]notifier](ctx, n.client, "getzmqnotifications")
	lacksZMQ := unsupported(err)
	if err != nil && !lacksZMQ {
		return source{}, err
	}
	for _, topic := range []string{sequenceTopic, hashBlockTopic} {
		i := slices.IndexFunc(notifiers, func(each notifier) bool { return each.Type == "pub"+topic })
		if i < 0 {
			continue
		}
		if configured != "" {
			return source{address: configured, topic: topic}, nil
		}
		return source{address: reachable(notifiers[i].Address, n.client.URL()), topic: topic}, nil
	}
	if configured != "" {
		return source{address: configured, topic: sequenceTopic}, nil
	}
	if !lacksZMQ {
		return source{}, nil
	}
	// Core can be built without ZMQ, but only btcd still has getinfo.
	_, err = call[struct{}](ctx, n.client, "getinfo")
	if Declined(err) {
		return source{}, nil
	}
	return source{webSocket: err == nil}, err
}
