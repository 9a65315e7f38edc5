package through

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"electrod/internal/chain"
	"electrod/node"
)

// slowLine is a node with four peers, whose line carries one block after another, each as often as it is asked for.
type slowLine struct {
	perBlock time.Duration

	mu      sync.Mutex
	freeAt  time.Time
	arrives map[chain.BlockHash]time.Time
	asked   int
	backlog time.Duration // the longest that a block of the node's own would have waited
}

func (*slowLine) PeersWith(context.Context, chain.Height) ([]node.PeerID, error) {
	return []node.PeerID{1, 2, 3, 4}, nil
}

func (l *slowLine) RequestBlock(_ context.Context, hash chain.BlockHash, _ node.PeerID) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.asked++
	l.freeAt = time.Now().Add(max(0, time.Until(l.freeAt)) + l.perBlock)
	l.backlog = max(l.backlog, time.Until(l.freeAt))
	if l.arrives[hash].IsZero() {
		l.arrives[hash] = l.freeAt
	}
	return nil
}

func (l *slowLine) RawBlock(_ context.Context, hash chain.BlockHash, _ []byte) ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.arrives[hash]) {
		return nil, node.NewError(node.Pruned, "pruned")
	}
	return hash[:], nil
}

func (*slowLine) Features(context.Context) (node.Features, error) {
	return node.Features{PruneMode: true, AutoPrune: true}, nil
}

func (*slowLine) Prune(context.Context, chain.Height) error { panic("the node prunes by itself") }

func TestASlowLineCarriesFewBlocksTwice(t *testing.T) {
	const blocks, wantedAtOnce = 250, 36
	for _, perBlock := range []time.Duration{500 * time.Millisecond, 3 * time.Second, 15 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			line := &slowLine{perBlock: perBlock, arrives: map[chain.BlockHash]time.Time{}}
			d := New(line)
			defer d.Close()
			var group errgroup.Group
			group.SetLimit(wantedAtOnce)
			for height := range chain.Height(blocks) {
				block := chain.BlockID{Height: height, Hash: chain.BlockHash{byte(height)}}
				group.Go(func() error { return d.Fetch(t.Context(), block, func([]byte) error { return nil }) })
			}
			err := group.Wait()
			if err != nil || line.asked > blocks*11/10 || line.backlog > 10*time.Second+4*perBlock {
				t.Errorf("at %s a block: %d requests, a backlog of %s, and the error %v", perBlock, line.asked, line.backlog, err)
			}
		})
	}
}
