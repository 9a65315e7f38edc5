package live

import (
	"context"
	"errors"
	"slices"
	"time"

	"electrod/internal/chain"
	"electrod/internal/progress"
	"electrod/internal/size"
	"electrod/node"
	"electrod/store"
)

// position is where the index stands after a look at the node.
type position int

const (
	moved   position = iota // look again at once
	waiting                 // for a node that is behind
	atTip
)

// A batch of blocks ends at whichever of these comes first.
const (
	batchBlocks = 200
	batchSize   = 2 * size.MiB
	batchTime   = time.Second
)

// askStatusEvery is how soon it is noticed that the node's headers have run ahead of its blocks.
const askStatusEvery = 2 * time.Second

// followChain moves one step toward the node's tip.
func (f *Follower) followChain(ctx context.Context) (position, error) {
	tip := f.Store.Tip()
	if f.ready && !f.nodeBehind && time.Since(f.askedAt) < askStatusEvery {
		best, err := f.Node.BestHash(ctx)
		if err != nil || best == tip.Hash {
			return atTip, err
		}
	}
	status, err := f.Node.Status(ctx)
	if err != nil {
		return moved, err
	}
	f.askedAt = time.Now()
	if !f.ready && (status.Best != tip.Hash || status.Syncing) {
		f.reportCatchingUp(tip.Height, max(status.Height, status.Headers, tip.Height))
	}
	if status.Height < tip.Height {
		rejected, err := f.rejectedByNode(ctx, tip)
		if err != nil || !rejected {
			return waiting, err
		}
	}
	if f.nodeBehind {
		f.nodeBehind = false
		f.lister.needed = true
		f.Log.Info("the node is no longer behind the index", "height", status.Height)
	}
	if status.Best == tip.Hash {
		if status.Syncing && !f.ready {
			return waiting, nil
		}
		return atTip, nil
	}

	// The list starts at the tip's height, to show whether the node is on the same branch.
	ahead := max(int(status.Height-tip.Height), 0)
	hashes, err := f.Node.BlockHashes(ctx, tip.Height, 1+min(ahead, batchBlocks))
	if err != nil {
		return moved, err
	}
	if len(hashes) == 0 || hashes[0] != tip.Hash {
		return moved, f.reorganise(ctx, min(tip.Height, status.Height))
	}
	return moved, f.connect(ctx, hashes[1:])
}

func (f *Follower) reportCatchingUp(height, target chain.Height) {
	f.Progress.Set(progress.Work{
		Phase: progress.CatchingUp, Height: height, Target: target,
		Done: int64(height), Total: int64(target), Unit: "blocks",
	})
}

// rejectedByNode tells apart two nodes with a chain shorter than the index. One
// that is behind or reindexing either has not heard of tip, or has headers still
// to connect. One that knows tip and has nothing left to connect has turned it down.
func (f *Follower) rejectedByNode(ctx context.Context, tip store.Tip) (bool, error) {
	known, err := f.Node.Knows(ctx, tip.Hash)
	if err != nil {
		return false, err
	}
	status, err := f.Node.Status(ctx) // only now, in case the node learnt of tip a moment ago
	if err != nil || status.Height >= tip.Height {
		return false, err
	}
	if known && !status.Syncing && status.Headers <= status.Height {
		return true, nil
	}
	if !f.nodeBehind {
		f.nodeBehind = true
		f.Log.Warn("the node is behind the index; waiting for it to catch up",
			"node_height", status.Height, "index_height", tip.Height)
	}
	return false, nil
}

// fetchBlocks gets as many of the blocks as make a batch. With an error it returns those that came before.
func (f *Follower) fetchBlocks(ctx context.Context, hashes []chain.BlockHash) ([]*chain.Block, error) {
	var blocks []*chain.Block
	var total size.Bytes
	start := time.Now()
	for _, hash := range hashes {
		block := new(chain.Block)
		if err := f.Fetcher.Block(ctx, hash, block); err != nil {
			return blocks, err
		}
		blocks = append(blocks, block)
		total += size.Bytes(len(block.Raw))
		if total >= batchSize || time.Since(start) >= batchTime {
			break
		}
	}
	return blocks, nil
}

// connect applies one batch of the blocks.
func (f *Follower) connect(ctx context.Context, hashes []chain.BlockHash) error {
	blocks, err := f.fetchBlocks(ctx, hashes)
	if len(blocks) == 0 { // otherwise the next step meets the error again
		return err
	}
	effects, err := f.Store.Apply(blocks, f.UndoBlocks)
	if errors.Is(err, store.ErrNotNext) { // the node changed branches while it listed the hashes
		return nil
	}
	if err != nil {
		return err
	}
	for i, block := range blocks {
		f.mirror.Connected(block)
		f.touch(effects[i])
	}
	if f.ready && f.AfterBlocks != nil {
		f.AfterBlocks(ctx)
	}
	if f.ready {
		f.Log.Info("new tip", "height", f.Store.Tip().Height, "hash", f.Store.Tip().Hash)
	}
	return nil
}

func (f *Follower) touch(effect *store.Effect) {
	if f.ready { // until then nobody can have subscribed
		f.touched = append(f.touched, effect.Scripts...)
	}
}

// reorganise rolls back to the last block at or below from that the node's chain shares.
func (f *Follower) reorganise(ctx context.Context, from chain.Height) error {
	fork, found, err := f.findFork(ctx, from)
	if !found || err != nil {
		return err
	}
	f.shared = min(f.shared, fork)
	depth := f.Store.Tip().Height - fork
	if depth > 0 && !f.holding {
		f.Log.Info("the chain has reorganised", "fork_height", fork, "blocks_to_undo", depth)
	}
	source := &reorgSource{BlockSource: BlockSource{ctx, f.Fetcher}, node: f.Node, index: f.Store.Snapshot(), fork: fork}
	defer source.index.Release()
	for f.Store.Tip().Height > fork && ctx.Err() == nil {
		f.holding = true
		f.lister.needed = true
		source.height = f.Store.Tip().Height
		effect, err := f.Store.Rollback(source)
		if err != nil {
			return err
		}
		f.mirror.Disconnected(effect)
		f.touch(effect)
	}
	return ctx.Err()
}

// findFork finds nothing if the node's chain shrinks under it.
func (f *Follower) findFork(ctx context.Context, from chain.Height) (fork chain.Height, found bool, err error) {
	snap := f.Store.Snapshot()
	defer snap.Release()
	count := chain.Height(8)
	for from >= 0 {
		first := max(0, from-count+1)
		asked := int(from - first + 1)
		hashes, err := f.Node.BlockHashes(ctx, first, asked)
		if err != nil || len(hashes) < asked {
			return 0, false, err
		}
		for i, theirs := range slices.Backward(hashes) {
			height := first + chain.Height(i)
			ours, err := snap.BlockHash(height)
			if err != nil {
				return 0, false, err
			}
			if ours == theirs {
				return height, true, nil
			}
		}
		from = first - 1
		count = min(4*count, 1000)
	}
	return 0, false, node.NewError(node.WrongChain, "the node is now on another network than the index; check node.url")
}
