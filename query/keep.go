package query

import (
	"context"
	"sync"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/node"
	"electrod/store"
)

const (
	// keepDepth is the most blocks that one view adds. Every node keeps more than that, so no peer is ever asked.
	keepDepth = 200
	// keepCount bounds what one script's news can push out of the cache.
	keepCount = 100
)

// keeper holds the subscribed scripts that new blocks have touched.
type keeper struct {
	mu      sync.Mutex
	scripts map[shortid.ScriptID]struct{}
	wake    chan struct{}
}

// KeepNew has a script's latest transactions put in the cache on disk, if the node is going to prune them.
// It never blocks.
func (s *Service) KeepNew(script shortid.ScriptID) {
	if !s.node.LastFeatures().PruneMode {
		return
	}
	k := &s.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	k.scripts[script] = struct{}{}
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

func (k *keeper) take() map[shortid.ScriptID]struct{} {
	k.mu.Lock()
	defer k.mu.Unlock()
	taken := k.scripts
	k.scripts = map[shortid.ScriptID]struct{}{}
	return taken
}

// RunKeeper does what KeepNew asks for, until ctx ends.
func (s *Service) RunKeeper(ctx context.Context) {
	ctx = node.ForSubscriber(node.WithClient(ctx, "the keeper", false))
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.keeper.wake:
		}
		for script := range s.keeper.take() {
			if err := s.keepLatest(ctx, script); err != nil {
				s.log.Debug("a subscriber's new transactions could not be kept", "reason", err)
			}
		}
	}
}

func (s *Service) keepLatest(ctx context.Context, script shortid.ScriptID) error {
	current := s.feed.Acquire()
	defer current.Release()
	index := current.Chain
	end := index.Tip().Height + 1
	var latest []TxPosition
	err := index.History(script, max(0, end-keepDepth), end, func(e store.HistoryEntry) error {
		latest = append(latest, e.TxPosition)
		latest = latest[max(0, len(latest)-keepCount):]
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	locations := make([]chain.TxLocation, len(latest))
	for i, position := range latest {
		locations[i], err = index.Locate(position)
		if err != nil {
			return err
		}
	}
	_, err = s.txs.Txs(ctx, locations)
	return err
}
