// Package tweaks builds the index that silent payments are scanned for in. It works behind the rest of the index,
// whether that is in its first sync, finished long ago, or at a new block.
package tweaks

import (
	"context"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"electrod/internal/chain"
	"electrod/internal/silent"
	"electrod/node"
	"electrod/store"
)

// Node is the part of a node that the tweaks come from.
type Node interface {
	Block(ctx context.Context, hash chain.BlockHash, into *chain.Block) error
	Spent(context.Context, *chain.Block) (node.Spent, error)
}

// Builder is safe for concurrent use.
type Builder struct {
	Store   *store.Store
	Node    Node
	Network *chain.Network
}

// Behind counts the blocks of the index that have no tweaks yet.
func (b *Builder) Behind() chain.Height {
	index := b.Store.Snapshot()
	defer index.Release()
	covered, _ := index.TweaksHeight()
	return index.Tip().Height - covered
}

// batchBlocks go in one commit. Their rows take a few MiB at most.
const batchBlocks = 32

// Step adds one batch of blocks, on all cores but one.
func (b *Builder) Step(parent context.Context) error {
	index := b.Store.Snapshot()
	defer index.Release()
	covered, _ := index.TweaksHeight()
	first := max(covered+1, b.Network.TaprootHeight())
	last := min(first+batchBlocks-1, index.Tip().Height)
	if last <= covered {
		return nil
	}
	var mu sync.Mutex
	rows := map[chain.Height][]store.TweakRow{}
	group, ctx := errgroup.WithContext(parent)
	group.SetLimit(min(max(1, runtime.GOMAXPROCS(0)-1), 4))
	for height := first; height <= last; height++ {
		group.Go(func() error {
			its, err := b.rowsAt(ctx, index, height)
			mu.Lock()
			defer mu.Unlock()
			rows[height] = its
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return b.Store.AddTweaks(index, last, rows)
}

func (b *Builder) rowsAt(ctx context.Context, index *store.Snapshot, height chain.Height) ([]store.TweakRow, error) {
	hash, err := index.BlockHash(height)
	if err != nil || height == 0 {
		return nil, err
	}
	var block chain.Block
	if err := b.Node.Block(ctx, hash, &block); err != nil {
		return nil, err
	}
	if err := block.CheckWitnesses(); err != nil { // which hold the keys
		const text = "the node's copy of block %d is damaged (%w); check its disk, and restart it with -reindex"
		return nil, node.NewError(node.DamagedBlock, text, height, err)
	}
	var rows []store.TweakRow
	var spent node.Spent
	for pos := range block.Txs {
		tx := &block.Txs[pos]
		if !silent.MayPay(tx) {
			continue
		}
		if spent == nil {
			spent, err = b.spentBy(ctx, &block, height)
			if err != nil {
				return nil, err
			}
		}
		row, err := silent.RowOf(tx, spent)
		if err != nil {
			return nil, fmt.Errorf("block %d: %w", height, err)
		}
		if row != nil {
			rows = append(rows, store.TweakRow{Pos: pos, Row: *row})
		}
	}
	return rows, nil
}

func (b *Builder) spentBy(ctx context.Context, block *chain.Block, height chain.Height) (node.Spent, error) {
	spent, err := b.Node.Spent(ctx, block)
	if spent == nil && err == nil {
		const text = "no node says what block %d spends; that takes Bitcoin Core or Knots, and one that has not pruned it"
		return nil, node.NewError(node.MissingBlock, text, height)
	}
	return spent, err
}
