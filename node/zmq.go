package node

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"syscall"
	"time"

	"github.com/pebbe/zmq4"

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
	Subscribed                  // not from the node: the topic has changed
)

// Event is a hint from ZMQ. The node's RPC answers remain the truth.
type Event struct {
	Kind     EventKind
	TxID     chain.TxID
	Sequence Sequence
	// Complete means that the topic also announces every change to the mempool.
	Complete bool
}

const (
	sequenceTopic  = "sequence"
	hashBlockTopic = "hashblock"
)

// endpoint is the zero value when the node publishes nothing of use.
type endpoint struct{ address, topic string }

// Watch passes the node's announcements to deliver until ctx ends. Unless
// address is given it asks the node where it publishes, and asks again now and
// then, in case the node has been reconfigured.
func (c *Client) Watch(ctx context.Context, address string, log *slog.Logger, deliver func(Event)) {
	var current endpoint
	stop := func() {}
	defer func() { stop() }()
	for first := true; ; {
		found, err := c.findEndpoint(ctx, address)
		if err == nil && (first || found != current) {
			stop()
			first, current, stop = false, found, func() {}
			if found.address == "" {
				log.Info("the node publishes no ZMQ, so it is polled; for instant updates add zmqpubsequence=tcp://127.0.0.1:28332 to bitcoin.conf")
			} else if stop, err = subscribe(found, deliver); err != nil {
				log.Warn("cannot use the node's ZMQ, so it is polled", "address", found.address, "reason", err)
			} else {
				log.Info("following the node's ZMQ", "address", found.address, "topic", found.topic)
			}
			deliver(Event{Kind: Subscribed, Complete: err == nil && found.topic == sequenceTopic})
		}
		pause := 30 * time.Second
		if FaultOf(err) != 0 {
			pause = time.Second
		}
		if wait.Sleep(ctx, pause) != nil {
			return
		}
	}
}

// ZMQEndpoint says where Watch would listen, and whether the mempool is announced there.
func (c *Client) ZMQEndpoint(ctx context.Context, configured string) (address string, complete bool, err error) {
	found, err := c.findEndpoint(ctx, configured)
	return found.address, found.topic == sequenceTopic, err
}

func (c *Client) findEndpoint(ctx context.Context, configured string) (endpoint, error) {
	type notifier struct{ Type, Address string }
	notifiers, err := call[[]notifier](ctx, c, "getzmqnotifications")
	if err != nil && !unsupported(err) {
		return endpoint{}, err
	}
	for _, topic := range []string{sequenceTopic, hashBlockTopic} {
		if i := slices.IndexFunc(notifiers, func(n notifier) bool { return n.Type == "pub"+topic }); i >= 0 {
			if configured == "" {
				configured = reachable(notifiers[i].Address, c.url)
			}
			return endpoint{configured, topic}, nil
		}
	}
	if configured == "" {
		return endpoint{}, nil
	}
	return endpoint{configured, sequenceTopic}, nil
}

// reachable turns the address that the node binds into one to connect to.
func reachable(bound, rpcURL string) string {
	b, err := url.Parse(bound)
	rpc, rpcErr := url.Parse(rpcURL)
	if err != nil || rpcErr != nil || b.Scheme != "tcp" {
		return bound
	}
	if ip := net.ParseIP(b.Hostname()); b.Hostname() == "*" || ip.IsUnspecified() {
		return "tcp://" + net.JoinHostPort(rpc.Hostname(), b.Port())
	}
	return bound
}

// subscribe delivers events from a goroutine until stop is called. libzmq
// reconnects by itself, and its heartbeats notice a dead peer.
func subscribe(e endpoint, deliver func(Event)) (stop func(), err error) {
	zctx, err := zmq4.NewContext()
	if err != nil {
		return func() {}, err
	}
	socket, err := zctx.NewSocket(zmq4.SUB)
	if err != nil {
		return func() {}, errors.Join(err, zctx.Term())
	}
	host, _ := url.Parse(e.address)
	ipv6 := host != nil && net.ParseIP(host.Hostname()) != nil && net.ParseIP(host.Hostname()).To4() == nil
	if err := errors.Join(
		socket.SetLinger(0), socket.SetIpv6(ipv6), socket.SetMaxmsgsize(1024), socket.SetRcvhwm(100_000),
		socket.SetHeartbeatIvl(10*time.Second), socket.SetHeartbeatTimeout(30*time.Second),
		socket.SetSubscribe(e.topic), socket.Connect(e.address),
	); err != nil {
		return func() {}, fmt.Errorf("subscribing: %w", errors.Join(err, socket.Close(), zctx.Term()))
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() { _ = socket.Close() }()
		var stream eventStream
		for {
			frames, err := socket.RecvMessageBytes(0)
			if err != nil && zmq4.AsErrno(err) != zmq4.Errno(syscall.EINTR) {
				return // the context was terminated
			}
			stream.decode(frames, deliver)
		}
	}()
	return func() {
		_ = zctx.Term() // interrupts the receive, and waits for the socket to close
		<-done
	}, nil
}

// eventStream follows a topic's message counter, which alone shows loss: mined
// transactions use up mempool sequence numbers without a message.
type eventStream struct {
	started bool
	next    uint32
}

func (s *eventStream) decode(frames [][]byte, deliver func(Event)) {
	if len(frames) != 3 || len(frames[2]) != 4 {
		return
	}
	if string(frames[0]) != sequenceTopic {
		deliver(Event{Kind: TipMoved})
		return
	}
	body, counter := frames[1], binary.LittleEndian.Uint32(frames[2])
	if !s.started || counter != s.next {
		deliver(Event{Kind: Gap, Complete: true})
	}
	s.started, s.next = true, counter+1

	event := Event{Kind: TipMoved, Complete: true}
	if len(body) == 41 {
		event.Kind, event.TxID, event.Sequence = TxAdded, chain.TxID(body), Sequence(binary.LittleEndian.Uint64(body[33:]))
		slices.Reverse(event.TxID[:]) // sent in display order
		if body[32] == 'R' {
			event.Kind = TxRemoved
		}
	}
	deliver(event)
}
