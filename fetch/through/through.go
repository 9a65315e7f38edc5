// Package through has a pruned node download old blocks from its own peers, over its own connections.
package through

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"electrod/internal/chain"
	"electrod/internal/wait"
	"electrod/node"
)

// Node is the part of a node that downloading needs.
type Node interface {
	PeersWith(context.Context, chain.Height) ([]node.PeerID, error)
	RequestBlock(ctx context.Context, hash chain.BlockHash, from node.PeerID) error
	RawBlock(ctx context.Context, hash chain.BlockHash, dst []byte) ([]byte, error)
	Features(context.Context) (node.Features, error)
	Prune(ctx context.Context, last chain.Height) error
}

const (
	// pruneEvery is how many downloaded blocks the node stores before it is told to delete them again.
	pruneEvery = 144
	// mostPeersAsked is how many peers are asked for one block before its download is given up.
	mostPeersAsked = 4
)

var (
	errSlow       = errors.New("the node's peers are slow")
	errNoFullPeer = errors.New("none of the node's peers keeps old blocks")
)

// Downloader is a fetch.Downloader. The node cannot take a request back, and every peer that was asked sends the
// block. So a download outlasts a caller that gives up, and the next caller joins it.
type Downloader struct {
	node   Node
	window *window

	life    context.Context
	endLife context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	downloads map[chain.BlockID]*download
	stored    int // blocks, since the node last pruned
}

// download is one block on its way. raw and err are set when done is closed.
type download struct {
	done chan struct{}
	raw  []byte
	err  error
}

// New makes a Downloader, which must be closed.
func New(n Node) *Downloader {
	d := &Downloader{node: n, window: newWindow(), downloads: map[chain.BlockID]*download{}}
	d.life, d.endLife = context.WithCancel(context.Background())
	return d
}

// Close ends the downloads.
func (d *Downloader) Close() {
	d.mu.Lock()
	d.endLife()
	d.mu.Unlock()
	d.running.Wait()
}

// Fetch implements fetch.Downloader.
func (d *Downloader) Fetch(ctx context.Context, block chain.BlockID, accept func(raw []byte) error) error {
	own := d.startOrJoin(ctx, block)
	select {
	case <-own.done:
	case <-ctx.Done():
		return errSlow
	}
	if own.err != nil {
		return own.err
	}
	return accept(bytes.Clone(own.raw)) // which another caller may share
}

func (d *Downloader) startOrJoin(ctx context.Context, block chain.BlockID) *download {
	d.mu.Lock()
	defer d.mu.Unlock()
	if known := d.downloads[block]; known != nil {
		return known
	}
	own := &download{done: make(chan struct{}), err: errSlow}
	if d.life.Err() != nil {
		close(own.done)
		return own
	}
	d.downloads[block] = own
	d.running.Go(func() {
		defer close(own.done)
		if d.window.enter(ctx, block.Height) == nil { // a block that is not yet asked for goes with its caller
			own.raw, own.err = d.download(block)
			d.window.leave()
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.downloads, block)
	})
	return own
}

// download asks one peer after another, each for twice as long as the last.
func (d *Downloader) download(block chain.BlockID) ([]byte, error) {
	if err := d.pruneIfDue(); err != nil {
		return nil, err
	}
	peers, err := d.node.PeersWith(d.life, block.Height)
	if err != nil {
		return nil, err
	}
	rand.Shuffle(len(peers), func(i, j int) { peers[i], peers[j] = peers[j], peers[i] })

	obstacle := errNoFullPeer
	start := time.Now()
	for asked, peer := range peers[:min(len(peers), mostPeersAsked)] {
		raw, err := d.fromPeer(block.Hash, peer, d.window.patience()<<asked)
		switch {
		case err == nil:
			d.window.noteArrival(start)
			d.noteStored()
			return raw, nil
		case errors.Is(err, errSlow):
			d.window.noteDelay(start)
		case !errors.Is(err, node.ErrPeerGone):
			return nil, err
		}
		obstacle = err
	}
	return nil, obstacle
}

func (d *Downloader) fromPeer(hash chain.BlockHash, peer node.PeerID, patience time.Duration) ([]byte, error) {
	if err := d.node.RequestBlock(d.life, hash, peer); err != nil {
		return nil, err
	}
	backoff := wait.Backoff{First: 2 * time.Millisecond, Longest: 200 * time.Millisecond}
	start := time.Now()
	for time.Since(start) < patience {
		if err := wait.Sleep(d.life, backoff.Next()); err != nil {
			return nil, err
		}
		raw, err := d.node.RawBlock(d.life, hash, nil)
		if node.FaultOf(err) != node.Pruned {
			return raw, err
		}
	}
	return nil, errSlow
}

func (d *Downloader) noteStored() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stored++
}

// pruneIfDue has the node delete the blocks that were downloaded, which with prune=1 it would keep for good.
// It stays below the blocks that are on their way, and below those that the node had kept by itself.
func (d *Downloader) pruneIfDue() error {
	d.mu.Lock()
	stored := d.stored
	if stored < pruneEvery {
		d.mu.Unlock()
		return nil
	}
	d.stored = 0
	lowest := chain.Height(math.MaxInt32)
	for block := range d.downloads {
		lowest = min(lowest, block.Height)
	}
	d.mu.Unlock()

	err := d.pruneBelow(lowest)
	if err != nil { // so nothing more is downloaded until it works
		d.mu.Lock()
		defer d.mu.Unlock()
		d.stored += stored
	}
	return err
}

func (d *Downloader) pruneBelow(height chain.Height) error {
	features, err := d.node.Features(d.life)
	last := min(height, features.PruneHeight) - 1
	if err != nil || features.AutoPrune || last < 1 {
		return err
	}
	return d.node.Prune(d.life, last)
}
