package discovery

import (
	"context"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"electrod/internal/chain"
	"electrod/internal/hosts"
)

const (
	// A visit to one port, with all of its replies, has this much time and room.
	visitTimeout = 45 * time.Second
	visitBytes   = 256 << 10

	mostBlocksApart = 5
	headerDepth     = 10 // below the lower tip, where both must have the same header
)

var (
	errOtherChain = errors.New("it is on another chain")
	errPartial    = errors.New("it prunes its histories, or hashes scripts otherwise")
	errVersion    = errors.New("it names no protocol version")
	errCrowded    = errors.New("another peer has the same address")
	errFalseClaim = errors.New("its name does not resolve to the address that announced it")

	versionText = regexp.MustCompile(`^\d{1,3}(\.\d{1,3}){1,2}$`)
)

// verified is what a visit has shown.
type verified struct {
	ip       netip.Addr // invalid for an onion
	ports    hosts.Ports
	protocol string
	others   []claim
}

// verify visits the TLS port, and the plain one if that fails.
func (t *Table) verify(ctx context.Context, c claim) (*verified, error) {
	ip, err := t.resolve(ctx, c)
	if err != nil {
		return nil, err
	}
	var problems []error
	for _, only := range []hosts.Ports{{TLS: c.ports.TLS}, {TCP: c.ports.TCP}} {
		if only == (hosts.Ports{}) {
			continue
		}
		found, err := t.visit(ctx, c.host, ip, only)
		if err == nil {
			return found, nil
		}
		problems = append(problems, err)
	}
	return nil, fmt.Errorf("%.300s", errors.Join(problems...).Error()) // part of it is the peer's own text
}

// resolve never asks about an onion. It refuses a name that has any address that is not public.
func (t *Table) resolve(ctx context.Context, c claim) (netip.Addr, error) {
	if hosts.IsOnion(c.host) {
		return netip.Addr{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, visitTimeout)
	defer cancel()
	addresses, err := t.Internet.Resolve(ctx, c.host)
	if err != nil || len(addresses) == 0 {
		return netip.Addr{}, errors.Join(errors.New("its name does not resolve"), err)
	}
	var chosen netip.Addr
	for _, ip := range addresses {
		ip = ip.Unmap()
		if !isPublic(ip, nil) {
			return netip.Addr{}, fmt.Errorf("its name resolves to %s, which is not public", ip)
		}
		if !chosen.IsValid() && (!c.by.IsValid() || ip == c.by) {
			chosen = ip
		}
	}
	if !chosen.IsValid() {
		return chosen, errFalseClaim
	}
	return chosen, nil
}

// visit uses the one port that is given.
func (t *Table) visit(ctx context.Context, host string, ip netip.Addr, port hosts.Ports) (*verified, error) {
	ctx, cancel := context.WithTimeout(ctx, visitTimeout)
	defer cancel()
	conn, err := t.connect(ctx, host, ip, port)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	ask := func(result any, method string, params ...any) error {
		if err := conn.Call(ctx, method, append([]any{}, params...), result); err != nil {
			return fmt.Errorf("%s: %w", method, err)
		}
		return nil
	}

	if err := ask(nil, "server.version", t.Features()["server_version"], []string{"1.4", "1.6"}); err != nil {
		return nil, err
	}
	var f features
	if err := ask(&f, "server.features"); err != nil {
		return nil, err
	}
	if err := t.checkFeatures(&f); err != nil {
		return nil, err
	}
	named := f.Hosts[host]
	if (port.TLS != 0 && named.TLS != port.TLS) || (port.TCP != 0 && named.TCP != port.TCP) {
		return nil, errors.New("its features do not name the host and port that it was reached at")
	}
	if err := t.compareChains(ask); err != nil {
		return nil, err
	}
	var list [][3]json.RawMessage
	if err := ask(&list, "server.peers.subscribe"); err != nil {
		return nil, err
	}
	found := &verified{ip: ip, protocol: f.ProtocolMax, others: parseList(list, t.UsualPorts)}
	found.ports = hosts.Ports{TCP: allowedPort(named.TCP), TLS: allowedPort(named.TLS)}
	if announcement := t.announcement(host, found.others); announcement != nil {
		_ = ask(nil, "server.add_peer", announcement) // a server that takes no peers is still a good one
	}
	return found, nil
}

// limitedStream ends after so many bytes have been read.
type limitedStream struct {
	io.Reader
	io.WriteCloser
}

// connect gives a connection that closes when ctx ends.
func (t *Table) connect(ctx context.Context, host string, ip netip.Addr, port hosts.Ports) (*jsonrpc2.Conn, error) {
	number := max(port.TLS, port.TCP)
	var socket net.Conn
	var err error
	if hosts.IsOnion(host) {
		socket, err = t.Internet.DialOnion(ctx, net.JoinHostPort(host, strconv.Itoa(int(number))))
	} else {
		socket, err = t.Internet.Dial(ctx, netip.AddrPortFrom(ip, number))
	}
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	stream := socket
	if port.TLS != 0 { // most servers sign their own certificates, and wallets check those for themselves
		stream = tls.Client(socket, &tls.Config{ServerName: host, InsecureSkipVerify: true})
	}
	objects := jsonrpc2.NewPlainObjectStream(limitedStream{io.LimitReader(stream, visitBytes), stream})
	ignore := func(context.Context, *jsonrpc2.Conn, *jsonrpc2.Request) (any, error) { return nil, nil }
	quiet := jsonrpc2.SetLogger(log.New(io.Discard, "", 0))
	return jsonrpc2.NewConn(ctx, objects, jsonrpc2.HandlerWithError(ignore), quiet), nil
}

func (t *Table) compareChains(ask func(result any, method string, params ...any) error) error {
	var tip struct{ Height chain.Height }
	if err := ask(&tip, "blockchain.headers.subscribe"); err != nil {
		return err
	}
	height, err := t.Chain.Height()
	if err != nil {
		return fmt.Errorf("this server is not ready: %w", err)
	}
	if tip.Height < height-mostBlocksApart || tip.Height > height+mostBlocksApart {
		return fmt.Errorf("it is at block %d, and this server at %d", tip.Height, height)
	}
	common := max(0, min(tip.Height, height)-headerDepth)
	ours, err := t.Chain.Header(common)
	if err != nil {
		return err
	}
	var theirs string
	if err := ask(&theirs, "blockchain.block.header", common); err != nil {
		return err
	}
	if !strings.EqualFold(theirs, hex.EncodeToString(ours[:])) {
		return errOtherChain
	}
	return nil
}

// announcement is nil unless a peer should be told of this server. It has only the names on the peer's side of Tor,
// since ElectrumX looks at the first alone.
func (t *Table) announcement(to string, itsPeers []claim) map[string]any {
	own := maps.Clone(t.ownHosts())
	maps.DeleteFunc(own, func(name string, _ hosts.Ports) bool {
		isListed := slices.ContainsFunc(itsPeers, func(c claim) bool { return c.host == name })
		return isListed || !isHost(name) || hosts.IsOnion(name) != hosts.IsOnion(to)
	})
	if !t.Announce || len(own) == 0 {
		return nil
	}
	announced := t.Features()
	announced["hosts"] = own
	return announced
}
