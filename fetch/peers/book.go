package peers

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/node"
)

// Node is the part of a node that says whom to dial, and how.
type Node interface {
	Routes(context.Context) ([]node.Route, error)
	PeerAddresses(context.Context) ([]string, error)
	Magic(context.Context) (wire.BitcoinNet, error)
}

// book chooses the peers to dial. It is safe for concurrent use.
type book struct {
	node   Node
	chosen []string // by the operator; if there are any, no others are dialled

	mu      sync.Mutex
	heardOf []string // by the node, and not tried yet
	listed  time.Time
	taken   map[string]bool
	resting map[string]rest // among chosen
}

// rest keeps a peer that has failed from being dialled again at once.
type rest struct {
	until  time.Time
	length time.Duration
}

var (
	errAllTaken  = errors.New("every peer is in use or resting")
	errNoneKnown = errors.New(
		"the node knows of no peer that keeps old blocks and that electrod can dial; name some in pruning.peers")
)

// take gives an address that is not in use. It must be given back.
func (b *book) take(ctx context.Context, routes func() ([]node.Route, error)) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.chosen) == 0 {
		return b.takeHeardOf(ctx, routes)
	}
	for _, address := range b.chosen {
		if !b.taken[address] && time.Now().After(b.resting[address].until) {
			b.taken[address] = true
			return address, nil
		}
	}
	return "", errAllTaken
}

func (b *book) takeHeardOf(ctx context.Context, routes func() ([]node.Route, error)) (string, error) {
	const listEvery = 10 * time.Second
	if len(b.heardOf) == 0 && time.Since(b.listed) > listEvery {
		if err := b.list(ctx, routes); err != nil {
			return "", err
		}
	}
	for len(b.heardOf) > 0 {
		address := b.heardOf[0]
		b.heardOf = b.heardOf[1:]
		if !b.taken[address] {
			b.taken[address] = true
			return address, nil
		}
	}
	return "", errNoneKnown
}

func (b *book) list(ctx context.Context, askRoutes func() ([]node.Route, error)) error {
	routes, err := askRoutes()
	if err != nil {
		return err
	}
	addresses, err := b.node.PeerAddresses(ctx)
	if err != nil {
		return err
	}
	b.listed = time.Now()
	b.heardOf = slices.DeleteFunc(addresses, func(address string) bool {
		_, err := routeTo(address, routes)
		return err != nil || !isPublic(address)
	})
	return nil
}

// CheckRoutes fails if no peer could be dialled, or if the node's proxy is out of reach. It dials no peer.
func (p *Pool) CheckRoutes(ctx context.Context) error {
	address, err := p.book.take(ctx, p.askRoutes)
	if err != nil {
		return err
	}
	defer p.book.giveBack(address, false, false)
	routes, err := p.askRoutes()
	if err != nil {
		return err
	}
	route, err := routeTo(address, routes)
	if err != nil || route.Proxy == "" {
		return err
	}
	network, at := proxyAddress(route)
	conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, network, at)
	if err != nil {
		return proxyError(route, err)
	}
	return conn.Close()
}

// giveBack rests a chosen peer that has failed, for twice as long each time that it has sent nothing.
func (b *book) giveBack(address string, failed, useful bool) {
	const shortestRest, longestRest = 500 * time.Millisecond, 30 * time.Second
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.taken, address)
	if useful {
		delete(b.resting, address)
	}
	if failed && len(b.chosen) > 0 {
		length := min(max(2*b.resting[address].length, shortestRest), longestRest)
		b.resting[address] = rest{time.Now().Add(length), length}
	}
}
