package node

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"syscall"
	"time"

	"github.com/pebbe/zmq4"

	"electrod/internal/chain"
)

const (
	sequenceTopic  = "sequence"
	hashBlockTopic = "hashblock"
)

// reachable turns the address that the node binds into one to connect to.
func reachable(bound, rpcURL string) string {
	zmq, err := url.Parse(bound)
	if err != nil || zmq.Scheme != "tcp" {
		return bound
	}
	rpc, err := url.Parse(rpcURL)
	if err != nil {
		return bound
	}
	wildcard := zmq.Hostname() == "*" || net.ParseIP(zmq.Hostname()).IsUnspecified()
	if wildcard {
		return "tcp://" + net.JoinHostPort(rpc.Hostname(), zmq.Port())
	}
	return bound
}

func isIPv6(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip := net.ParseIP(parsed.Hostname())
	return ip != nil && ip.To4() == nil
}

// subscribeZMQ makes a subscription that is never lost: libzmq reconnects by
// itself, and its heartbeats notice a dead peer.
func subscribeZMQ(to source, deliver func(Event)) (*subscription, error) {
	zctx, err := zmq4.NewContext()
	if err != nil {
		return nil, err
	}
	socket, err := zctx.NewSocket(zmq4.SUB)
	if err != nil {
		return nil, errors.Join(err, zctx.Term())
	}
	err = errors.Join(
		socket.SetLinger(0),
		socket.SetIpv6(isIPv6(to.address)),
		socket.SetMaxmsgsize(1024),
		socket.SetRcvhwm(100_000),
		socket.SetHeartbeatIvl(10*time.Second),
		socket.SetHeartbeatTimeout(30*time.Second),
		socket.SetSubscribe(to.topic),
		socket.Connect(to.address),
	)
	if err != nil {
		return nil, fmt.Errorf("subscribing: %w", errors.Join(err, socket.Close(), zctx.Term()))
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		receive(socket, deliver)
		_ = socket.Close()
	}()
	stop := func() {
		_ = zctx.Term() // interrupts the receive, and waits for the socket to close
		<-done
	}
	return &subscription{stop: stop}, nil
}

// receive returns when the socket's context is terminated.
func receive(socket *zmq4.Socket, deliver func(Event)) {
	var stream eventStream
	for {
		frames, err := socket.RecvMessageBytes(0)
		if err != nil && zmq4.AsErrno(err) != zmq4.Errno(syscall.EINTR) {
			return
		}
		stream.decode(frames, deliver)
	}
}

// eventStream follows a topic's message counter, which alone shows loss: mined
// transactions use up mempool sequence numbers without a message.
type eventStream struct {
	started bool
	next    uint32
}

// A message on the sequence topic is a hash and a label. One about the mempool goes on with its sequence number.
const (
	labelAt            = 32
	mempoolMessageSize = labelAt + 1 + 8
)

// decode takes a message of three frames: topic, body and counter.
func (s *eventStream) decode(frames [][]byte, deliver func(Event)) {
	if len(frames) != 3 || len(frames[2]) != 4 {
		return
	}
	if string(frames[0]) != sequenceTopic {
		deliver(Event{Kind: TipMoved})
		return
	}
	counter := binary.LittleEndian.Uint32(frames[2])
	if !s.started || counter != s.next {
		deliver(Event{Kind: Gap, Complete: true})
	}
	s.started = true
	s.next = counter + 1

	body := frames[1]
	if len(body) != mempoolMessageSize {
		deliver(Event{Kind: TipMoved, Complete: true})
		return
	}
	event := Event{
		Kind:     TxAdded,
		TxID:     chain.TxID(body),
		Sequence: Sequence(binary.LittleEndian.Uint64(body[labelAt+1:])),
		Complete: true,
	}
	slices.Reverse(event.TxID[:]) // sent in display order
	if body[labelAt] == 'R' {
		event.Kind = TxRemoved
	}
	deliver(event)
}
