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

// followChain moves one step toward the node's tip.
func (f *Follower) followChain(ctx context.Context) (position, error) {
	tip := f.Store.Tip()
	if f.blocksToGo = 0; f.ready && !f.behind {
		if best, err := f.Node.BestHash(ctx); best == tip.Hash || err != nil {
			return atTip, err
		}
	}
	status, err := f.Node.Status(ctx)
	if err != nil {
		return moved, err
	}
	if !f.ready && (status.Best != tip.Hash || status.Syncing) {
		target := max(status.Height, status.Headers, tip.Height)
		f.Progress.Set(progress.Work{Phase: progress.CatchingUp, Height: tip.Height, Target: target, Done: int64(tip.Height), Total: int64(target), Unit: "blocks"})
	}
	if status.Height < tip.Height {
		if rejected, err := f.rejectedByNode(ctx, tip); !rejected || err != nil {
			return waiting, err
		}
	}
	if f.behind {
		f.behind, f.lister.needed = false, true
		f.Log.Info("the node is no longer behind the index", "height", status.Height)
	}
	if status.Best == tip.Hash {
		if status.Syncing && !f.ready {
			return waiting, nil
		}
		return atTip, nil
	}

	hashes, err := f.Node.BlockHashes(ctx, tip.Height, 1+min(max(int(status.Height-tip.Height), 0), batchBlocks))
	switch {
	case err != nil:
		return moved, err
	case len(hashes) > 0 && hashes[0] == tip.Hash:
		err = f.connect(ctx, hashes[1:])
		f.blocksToGo = status.Height - f.Store.Tip().Height
		return moved, err
	}
	return moved, f.reorganise(ctx, min(tip.Height, status.Height))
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
	if !f.behind {
		f.behind = true
		f.Log.Warn("the node is behind the index; waiting for it to catch up", "node_height", status.Height, "index_height", tip.Height)
	}
	return false, nil
}

// connect applies as many of the blocks as make a batch.
func (f *Follower) connect(ctx context.Context, hashes []chain.BlockHash) error {
	var blocks []*chain.Block
	var length size.Bytes
	var fetchErr error
	for start := time.Now(); len(blocks) < len(hashes) && length < batchSize && time.Since(start) < batchTime; {
		block := new(chain.Block)
		if fetchErr = f.Node.Block(ctx, hashes[len(blocks)], block); fetchErr != nil {
			break
		}
		blocks, length = append(blocks, block), length+size.Bytes(len(block.Raw))
	}
	if len(blocks) == 0 {
		return fetchErr
	}
	effects, err := f.Store.Apply(blocks, f.UndoBlocks)
	if errors.Is(err, store.ErrNotNext) { // the node changed branches while it listed the hashes
		return nil
	} else if err != nil {
		return err
	}
	for i, block := range blocks {
		f.mirror.Connected(block)
		f.touch(effects[i])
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
	if depth := f.Store.Tip().Height - fork; depth > 0 && !f.holding {
		f.Log.Info("the chain has reorganised", "fork_height", fork, "blocks_to_undo", depth)
	}
	for f.Store.Tip().Height > fork && ctx.Err() == nil {
		f.holding, f.lister.needed = true, true
		effect, err := f.Store.Rollback(BlockSource{ctx, f.Node, f.Txs})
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
	for count := chain.Height(8); from >= 0; from, count = from-count, min(4*count, 1000) {
		first := max(0, from-count+1)
		hashes, err := f.Node.BlockHashes(ctx, first, int(from-first+1))
		if err != nil || len(hashes) <= int(from-first) {
			return 0, false, err
		}
		for i, theirs := range slices.Backward(hashes) {
			if ours, err := snap.BlockHash(first + chain.Height(i)); ours == theirs || err != nil {
				return first + chain.Height(i), true, err
			}
		}
	}
	return 0, false, node.NewError(node.BadReply, "the node is now on another network than the index; check node.url")
}

// BlockSource lets the store ask the node for old blocks and transactions during one call.
type BlockSource struct {
	Ctx  context.Context
	Node Node
	Txs  Txs
}

// Block implements store.BlockSource.
func (s BlockSource) Block(hash chain.BlockHash) (*chain.Block, error) {
	block := new(chain.Block)
	return block, s.Node.Block(s.Ctx, hash, block)
}

// Tx implements store.BlockSource.
func (s BlockSource) Tx(loc chain.TxLocation) (*chain.Tx, error) { return s.Txs.Tx(s.Ctx, loc) }
