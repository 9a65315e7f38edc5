// Package peers downloads old blocks from the Bitcoin network, for a node that has pruned them. It is connected only
// while blocks are wanted, and dials only as the node would.
package peers

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"electrod/internal/chain"
	"electrod/internal/wait"
	"electrod/node"
)

const (
	maxPeers = 12
	// depth is how many blocks a peer is asked for at once. The second keeps it sending during a round trip.
	depth = 2
	// InFlight is how many calls of Fetch keep all peers busy, for a caller that must use the blocks in order.
	InFlight = maxPeers * (depth + 1)

	// A block is late, and asked of a second peer, after lateFactor times what blocks have lately taken.
	lateFactor = 3
	leastLate  = 2 * time.Second
	// maxStrikes is how many blocks in a row a peer may be late with.
	maxStrikes = 4

	greetPatience = 20 * time.Second // Tor needs most of it
	blockPatience = 2 * time.Minute
	idleAfter     = 30 * time.Second
)

// Options say whom a Pool dials.
type Options struct {
	Node      Node
	Addresses []string // if empty, the node is asked for some
	Log       *slog.Logger
}

// Pool is a fetch.Downloader.
type Pool struct {
	Options
	book     book
	requests chan *request // unbuffered, so a peer takes a request only when it has room, and faster ones take more

	life    context.Context
	end     context.CancelFunc
	dialers sync.WaitGroup

	connected atomic.Int32
	routes    atomic.Pointer[[]node.Route] // the last that the node gave

	mu       sync.Mutex
	running  int // dialers
	fetches  int
	lastUsed time.Time
	typical  time.Duration // from asking for a block to having it
	obstacle error         // the last that a dialer met
}

// request is one call of Fetch.
type request struct {
	hash    chain.BlockHash
	replies chan reply
	done    <-chan struct{}
}

// reply is what became of asking one peer.
type reply struct {
	from *peer
	raw  []byte // nil if the peer has gone
}

// NewPool dials nobody until the first Fetch.
func NewPool(o Options) *Pool {
	p := &Pool{Options: o, requests: make(chan *request), obstacle: errors.New("the peers are slow")}
	p.book = book{node: o.Node, chosen: o.Addresses, taken: map[string]bool{}, resting: map[string]rest{}}
	p.life, p.end = context.WithCancel(context.Background())
	return p
}

// Close hangs up.
func (p *Pool) Close() {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.dialers.Wait()
}

// Connected counts the peers.
func (p *Pool) Connected() int { return int(p.connected.Load()) }

// Fetch implements fetch.Downloader.
func (p *Pool) Fetch(ctx context.Context, block chain.BlockID, accept func(raw []byte) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p.beginFetch()
	defer p.endFetch()
	r := &request{block.Hash, make(chan reply), ctx.Done()}
	offer := p.requests // nil while a peer has the request and is not late
	var late <-chan time.Time
	for {
		select {
		case offer <- r:
			offer = nil
			late = time.After(p.lateAfter())
		case <-late:
			offer = p.requests
		case got := <-r.replies:
			offer = p.requests
			if got.raw == nil {
				continue
			}
			err := accept(got.raw)
			if err == nil {
				return nil
			}
			got.from.drop(fmt.Errorf("%w: %w", errBadBlock, err))
		case <-ctx.Done():
			p.mu.Lock()
			defer p.mu.Unlock()
			return p.obstacle
		}
	}
}

var (
	errBadBlock = errors.New("it sent a bad block")
	errSlow     = errors.New("it is slower than the others")
	errIdle     = errors.New("no block is wanted")
)

// beginFetch starts the dialers, each of which keeps one connection.
func (p *Pool) beginFetch() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fetches++
	wanted := maxPeers
	if len(p.Addresses) > 0 {
		wanted = min(wanted, len(p.Addresses))
	}
	for ; p.running < wanted && p.life.Err() == nil; p.running++ {
		p.dialers.Go(p.keepConnected)
	}
}

func (p *Pool) endFetch() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fetches--
	p.lastUsed = time.Now()
}

func (p *Pool) isIdleLocked() bool { return p.fetches == 0 && time.Since(p.lastUsed) >= idleAfter }

func (p *Pool) isIdle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.isIdleLocked()
}

// retire reports whether a dialer is to stop, and if so counts it out.
func (p *Pool) retire() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() == nil && !p.isIdleLocked() {
		return false
	}
	p.running--
	return true
}

func (p *Pool) lateAfter() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(leastLate, lateFactor*p.typical)
}

func (p *Pool) noteTime(took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.typical += (took - p.typical) / 8
}

func (p *Pool) noteObstacle(err error) {
	if errors.Is(err, errAllTaken) || errors.Is(err, errIdle) || p.life.Err() != nil {
		return
	}
	p.Log.Debug("a peer is of no use", "reason", err)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.obstacle = errors.New(err.Error()) // a fault of the node's in it may be over by the time that it is reported
}

// askRoutes makes do with the last answer while the node is away. With none, nothing can be dialled.
func (p *Pool) askRoutes() ([]node.Route, error) {
	ctx, cancel := context.WithTimeout(p.life, 5*time.Second)
	defer cancel()
	routes, err := p.Node.Routes(ctx)
	if err == nil {
		p.routes.Store(&routes)
	}
	last := p.routes.Load()
	if last == nil {
		return nil, fmt.Errorf("the node does not say whether it uses a proxy, so no peer is dialled: %w", err)
	}
	return *last, nil
}

func (p *Pool) keepConnected() {
	const pause = 250 * time.Millisecond
	for !p.retire() {
		p.noteObstacle(p.useNextPeer())
		_ = wait.Sleep(p.life, pause) // retire looks at the context
	}
}

// useNextPeer returns when its connection has ended, with the reason.
func (p *Pool) useNextPeer() error {
	address, err := p.book.take(p.life, p.askRoutes)
	if err != nil {
		return err
	}
	useful := false
	conn, err := p.connect(address)
	if err == nil {
		useful, err = p.serveRequests(conn)
	}
	p.book.giveBack(address, !errors.Is(err, errIdle), useful && !errors.Is(err, errBadBlock))
	return fmt.Errorf("%s: %w", address, err)
}

func (p *Pool) connect(address string) (*peer, error) {
	routes, err := p.askRoutes()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(p.life, greetPatience)
	defer cancel()
	magic, err := p.Node.Magic(ctx)
	if err != nil {
		return nil, err
	}
	socket, err := dial(ctx, address, routes)
	if err != nil {
		return nil, err
	}
	conn := newPeer(p.life, socket, magic)
	stopTimer := context.AfterFunc(ctx, func() { conn.drop(errors.New("it does not answer")) })
	defer stopTimer()
	if err := conn.greet(); err != nil {
		conn.drop(err)
		return nil, context.Cause(conn.life)
	}
	return conn, nil
}

// serveRequests reports whether the peer sent any block in time, and why it was dropped.
func (p *Pool) serveRequests(conn *peer) (useful bool, err error) {
	p.connected.Add(1)
	defer p.connected.Add(-1)
	var record record
	var slots sync.WaitGroup
	for range depth {
		slots.Go(func() { p.runSlot(conn, &record) })
	}
	conn.drop(conn.listen())
	slots.Wait()
	return record.useful.Load(), context.Cause(conn.life)
}

// record is how a peer has done.
type record struct {
	useful  atomic.Bool
	strikes atomic.Int32
}

// runSlot has a peer work on one request after another.
func (p *Pool) runSlot(conn *peer, record *record) {
	for {
		select {
		case r := <-p.requests:
			p.ask(conn, record, r)
		case <-time.After(idleAfter):
			if p.isIdle() {
				conn.drop(errIdle)
			}
		case <-conn.life.Done():
			return
		}
	}
}

func (p *Pool) ask(conn *peer, record *record, r *request) {
	start := time.Now()
	raw := conn.block(r.hash, blockPatience)
	took := time.Since(start)
	select {
	case r.replies <- reply{conn, raw}:
		if raw != nil {
			p.noteTime(took)
			record.useful.Store(true)
			record.strikes.Store(0)
		}
	case <-r.done:
		if record.strikes.Add(1) >= maxStrikes {
			conn.drop(errSlow)
		}
	}
}
