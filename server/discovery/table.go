// Package discovery finds other Electrum servers, verifies them, and hands out those that pass.
package discovery

import (
	"cmp"
	"context"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"electrod/internal/chain"
	"electrod/internal/hosts"
	"electrod/internal/status"
	"electrod/internal/wait"
)

const (
	mostPeers   = 2000
	dialsAtOnce = 4

	recheckEvery = 30 * time.Minute
	firstRetry   = 10 * time.Minute // which doubles with each failure
	// A peer is forgotten after so many failures in a row, unless it is a seed.
	triesIfNeverGood, triesIfOnceGood = 3, 8
)

// Chain is the server's own.
type Chain interface {
	// Height fails unless the server is ready.
	Height() (chain.Height, error)
	Header(chain.Height) (chain.Header, error)
}

// Config is what a Table works with.
type Config struct {
	Genesis    chain.BlockHash
	Seeds      hosts.Hosts
	UsualPorts hosts.Ports // of the network
	Announce   bool
	Onions     bool // can be dialled
	Internet   Internet
	Chain      Chain
	Features   func() map[string]any // the server's own, with hosts.Hosts under "hosts"
	Log        *slog.Logger
}

// peer is a server that has been heard of. Its fields are guarded by Table.mu.
type peer struct {
	claim
	seed     bool
	verified *verified // nil unless the last try passed
	problem  error
	failures int
	wasGood  bool
	dueAt    time.Time
	busy     bool
}

// claim is where a server is said to be.
type claim struct {
	host  string
	ports hosts.Ports
	by    netip.Addr // that the host must resolve to, if the claim came by server.add_peer
}

// Table holds the peers. It is safe for concurrent use.
type Table struct {
	Config
	wake wait.Signal

	mu          sync.Mutex
	peers       map[string]*peer
	dials       int
	suggestedAt *lru.Cache[netip.Prefix, time.Time]
}

// New makes a Table that dials nothing until Run.
func New(c Config) *Table {
	t := &Table{Config: c, wake: wait.NewSignal(), peers: map[string]*peer{}}
	t.suggestedAt, _ = lru.New[netip.Prefix, time.Time](10_000) // fails only for size 0
	return t
}

func (t *Table) ownHosts() hosts.Hosts { return t.Features()["hosts"].(hosts.Hosts) }

// addLocked reports whether the claim is new and can be looked into. One about a known host changes nothing.
func (t *Table) addLocked(c claim) bool {
	c.ports = hosts.Ports{TCP: allowedPort(c.ports.TCP), TLS: allowedPort(c.ports.TLS)}
	_, isOwn := t.ownHosts()[c.host]
	dialable := isHost(c.host) && c.ports != hosts.Ports{} && (t.Onions || !hosts.IsOnion(c.host))
	if !dialable || isOwn || t.peers[c.host] != nil || len(t.peers) >= mostPeers {
		return false
	}
	t.peers[c.host] = &peer{claim: c}
	t.wake.Notify()
	return true
}

func (t *Table) addSeeds() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for host, ports := range t.Seeds {
		if t.addLocked(claim{host: host, ports: ports}) {
			t.peers[host].seed = true
		} else if t.peers[host] == nil {
			const rule = "it is this server, is not public, has a port below 1024, or is an onion without discovery.tor_proxy"
			t.Log.Warn("leaving out one of discovery.seeds: "+rule, "host", host)
		}
	}
}

// Run verifies peers, while the server is ready, until ctx ends.
func (t *Table) Run(ctx context.Context) {
	const lookEvery = time.Second
	var tries sync.WaitGroup
	defer tries.Wait()
	t.addSeeds()
	for {
		if _, err := t.Chain.Height(); err == nil {
			for _, due := range t.takeDue() {
				tries.Go(func() { t.try(ctx, due) })
			}
		}
		select {
		case <-t.wake:
		case <-time.After(lookEvery):
		case <-ctx.Done():
			return
		}
	}
}

func (t *Table) takeDue() (due []claim) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for _, p := range t.peers {
		if t.dials < dialsAtOnce && !p.busy && !now.Before(p.dueAt) {
			p.busy = true
			t.dials++
			due = append(due, p.claim)
		}
	}
	return due
}

func (t *Table) try(ctx context.Context, c claim) {
	found, err := t.verify(ctx, c)
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.wake.Notify()
	t.dials--
	p := t.peers[c.host]
	p.busy = false
	if err == nil && t.isCrowdedLocked(p, found.ip) {
		err = errCrowded
	}
	t.Log.Debug("tried a peer", "host", c.host, "problem", err)
	if err != nil {
		t.failLocked(p, err)
		return
	}
	*p = peer{claim: claim{host: c.host, ports: found.ports}, seed: p.seed, verified: found, wasGood: true}
	p.dueAt = time.Now().Add(recheckEvery)
	t.learnLocked(found.others)
	found.others = nil
}

func (t *Table) failLocked(p *peer, err error) {
	p.verified = nil
	p.problem = err
	p.failures++
	p.dueAt = time.Now().Add(firstRetry << min(p.failures-1, 5))
	tries := triesIfNeverGood
	if p.wasGood {
		tries = triesIfOnceGood
	}
	// A false claim goes at once, or it would keep out the host's true one.
	if !p.seed && (p.failures >= tries || p.by.IsValid()) {
		delete(t.peers, p.host)
	}
}

// isCrowdedLocked allows one peer for an IPv4 address or an IPv6 /64.
func (t *Table) isCrowdedLocked(p *peer, ip netip.Addr) bool {
	for _, other := range t.peers {
		if ip.IsValid() && other != p && other.verified != nil && block(ip, 32, 64).Contains(other.verified.ip) {
			return true
		}
	}
	return false
}

// learnLocked takes only a few names from each list, so that no one peer can fill the table.
func (t *Table) learnLocked(claims []claim) {
	const newFromAList = 2
	added := 0
	for _, c := range shuffled(claims) {
		if added < newFromAList && t.addLocked(c) {
			added++
		}
	}
}

// List gives every peer, for the operator.
func (t *Table) List() []status.Peer {
	t.mu.Lock()
	defer t.mu.Unlock()
	list := []status.Peer{}
	for _, p := range t.peers {
		entry := status.Peer{Host: p.host, TCPPort: p.ports.TCP, TLSPort: p.ports.TLS, Verified: p.verified != nil}
		if p.problem != nil {
			entry.Problem = status.Printable(p.problem.Error())
		}
		list = append(list, entry)
	}
	slices.SortFunc(list, func(a, b status.Peer) int { return cmp.Compare(a.Host, b.Host) })
	return list
}
