package health

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"electrod/internal/status"
)

func (d *Doctor) checkZMQ(ctx context.Context) status.Finding {
	address, complete, err := d.checks.nodes.Client.Notifier().ZMQEndpoint(ctx)
	if err != nil {
		return aboutZMQ.Fail(err)
	}
	if !complete {
		return d.adviseOnZMQ(ctx)
	}
	if err := dialZMQ(ctx, address); err != nil {
		const cure = "set node.zmq, or have the node publish on an address that this machine can reach"
		return aboutZMQ.Warn("%s cannot be reached (%v); %s", address, err, cure)
	}
	return aboutZMQ.Fine("%s", address)
}

// dialZMQ tells what libzmq does not: whether anything listens there.
func dialZMQ(ctx context.Context, address string) error {
	network, target, _ := strings.Cut(address, "://")
	if network == "ipc" {
		network = "unix"
	}
	conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, network, target)
	if err != nil {
		return err
	}
	return conn.Close()
}

func (d *Doctor) adviseOnZMQ(ctx context.Context) status.Finding {
	const polled = "the node does not publish its mempool, so it is polled and wallets hear of payments later"
	inUse, offered, err := d.checks.nodes.Client.Notifier().ZMQAddresses(ctx)
	switch {
	case err != nil:
		return aboutZMQ.Fail(err)
	case !offered:
		return aboutZMQ.Advise("%s; it was built without ZMQ, or forbids getzmqnotifications", polled)
	}
	lines := []string{"zmqpubsequence=" + safeZMQAddress(inUse, d.nodeIsLocal())}
	if len(inUse) == 0 {
		lines = append(lines, "# In place of any such line: if one zmqpub address is busy, the node publishes nothing.")
	}
	return withLines(aboutZMQ.Advise("%s", polled), lines...)
}

// safeZMQAddress gives an address that the node can bind. If it cannot bind one, it silently drops all its topics,
// those that a Lightning node needs included. Topics share a socket only if its address is spelt alike.
func safeZMQAddress(inUse []string, local bool) string {
	for _, address := range inUse {
		parsed, err := url.Parse(address)
		if err == nil && parsed.Scheme == "tcp" && (local || !status.IsLoopback(parsed.Hostname())) {
			return address
		}
	}
	const firstPort = 28400 // clear of 28332 and those after it, which guides to Lightning hand out
	for port := firstPort; ; port++ {
		suffix := fmt.Sprint(":", port)
		taken := slices.ContainsFunc(inUse, func(address string) bool { return strings.HasSuffix(address, suffix) })
		switch {
		case taken:
		case !local:
			return "tcp://0.0.0.0" + suffix
		case !isBusy("127.0.0.1" + suffix):
			return "tcp://127.0.0.1" + suffix
		}
	}
}

func isBusy(address string) bool {
	listener, err := net.Listen("tcp", address)
	if err == nil {
		_ = listener.Close()
	}
	return errors.Is(err, syscall.EADDRINUSE)
}
