package nodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"electrod/internal/chain"
	"electrod/internal/wait"
	"electrod/node"
	"electrod/store"
)

// IsAway reports whether the node is down, starting or busy, which is to be waited out.
func (s *Set) IsAway(ctx context.Context) bool {
	err := s.Failover.ChooseFirst(ctx)
	if err == nil {
		_, err = s.Client.BestHash(ctx)
	}
	return node.IsAway(err)
}

// Connect waits for the node, and refuses one that will not do until somebody mends it.
func (s *Set) Connect(ctx context.Context, firstBlock *chain.BlockHash) error {
	var at node.Status
	var refusal error
	look := func() (err error) {
		at, err = s.check(ctx, firstBlock)
		if node.FaultOf(err) == node.Unauthorized {
			// A node that is starting listens a moment before it writes its cookie.
			_ = wait.Sleep(ctx, 500*time.Millisecond) // if ctx ends, so does the next look
			at, err = s.check(ctx, firstBlock)
		}
		if node.FaultOf(err).Lasting() {
			refusal = err
			return errRefused
		}
		return err
	}
	err := s.Monitor.Retry(ctx, look)
	if err != nil {
		return s.HintAtCredentials(cmp.Or(refusal, err))
	}
	s.Client.Expect(firstBlock)
	s.log.Info("connected to the node", "url", s.Client.URL(), "network", s.config.Network.Name, "height", at.Height)
	return nil
}

// errRefused ends the monitor's waiting, which any fault of the node's would prolong.
var errRefused = errors.New("the node will not do")

func (s *Set) check(ctx context.Context, firstBlock *chain.BlockHash) (node.Status, error) {
	if err := s.Failover.ChooseFirst(ctx); err != nil {
		return node.Status{}, err
	}
	at, err := s.Client.Status(ctx)
	if err != nil {
		return at, err
	}
	if err := s.Client.Check(ctx, firstBlock); err != nil {
		return at, err
	}
	_, err = s.Client.AskFeatures(ctx)
	return at, err
}

// HintAtCredentials adds what looks wrong with credentials that the node has refused.
func (s *Set) HintAtCredentials(err error) error {
	hint := s.config.CredentialsHint()
	if hint == "" || node.FaultOf(err) != node.Unauthorized {
		return err
	}
	return fmt.Errorf("%w (%s)", err, hint)
}

// IndexedHeight is 0 if there is no index.
func (s *Set) IndexedHeight() chain.Height {
	anchor, _ := s.anchor() // an index that cannot be read is reported elsewhere
	return anchor.Tip.Height
}

// CheckGap fails if the node has pruned blocks that the index needs, and they can come from nowhere else.
func (s *Set) CheckGap(features node.Features) error {
	next := s.IndexedHeight() + 1
	if features.PruneHeight <= next || s.Fetcher.HasPrunedSource() {
		return nil
	}
	const text = "the node at %s has pruned blocks %d to %d, which are not indexed yet; %s"
	return node.NewError(node.Pruned, text, s.Client.URL(), next, features.PruneHeight-1, node.PruningCure)
}

// RefuseGap is CheckGap for the start.
func (s *Set) RefuseGap(ctx context.Context) error {
	return s.Monitor.RetryWhileAway(ctx, func() error {
		features, err := s.Client.Features(ctx)
		if err != nil {
			return err
		}
		return s.CheckGap(features)
	})
}

// ExpectChainOf holds the node to the index's block 1, which a new index lacks at the start. It returns its hash.
func (s *Set) ExpectChainOf(index *store.Store) *chain.BlockHash {
	snap := index.Snapshot()
	defer snap.Release()
	firstBlock, err := snap.BlockHash(1)
	if err != nil {
		return nil
	}
	s.Client.Expect(&firstBlock)
	return &firstBlock
}
