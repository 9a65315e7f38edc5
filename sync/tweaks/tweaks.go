// Package tweaks builds the index that silent payments are scanned for in. It works behind the rest of the index,
// whether that is in its first sync, finished long ago, or at a new block.
package tweaks

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"electrod/internal/chain"
	"electrod/internal/silent"
	"electrod/node"
	"electrod/store"
)

// Source is where the tweaks come from.
type Source interface {
	WitnessBlock(ctx context.Context, hash chain.BlockHash, into *chain.Block) error
	Spent(context.Context, *chain.Block) (node.Spent, error)
	IsSpentLost(context.Context, chain.Height) (bool, error)
}

// ErrPruned means that the index cannot go on with the nodes that there are.
var ErrPruned = errors.New("every node has pruned the blocks that it needs, and no peer can say what those spend; " +
	"add a [[fallback]] that has all blocks, or turn index.silent_payments off")

// Builder is safe for concurrent use.
type Builder struct {
	Store   *store.Store
	Source  Source
	Network *chain.Network
}

// NextNeeded is the first block that is yet to be read.
func (b *Builder) NextNeeded() chain.Height {
	index := b.Store.Snapshot()
	defer index.Release()
	return b.nextNeeded(index)
}

func (b *Builder) nextNeeded(index *store.Snapshot) chain.Height {
	covered, _ := index.TweaksHeight()
	return max(covered+1, b.Network.TaprootHeight(), 1)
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
	first := b.nextNeeded(index)
	last := min(first+batchBlocks-1, index.Tip().Height)
	if last <= covered {
		return nil
	}
	if first <= last {
		if err := CheckSource(parent, b.Source, first); err != nil {
			return err
		}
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

// CheckSource fails with ErrPruned if an index that needs the blocks from a height on can never be built.
func CheckSource(ctx context.Context, source Source, next chain.Height) error {
	lost, err := source.IsSpentLost(ctx, next)
	if lost {
		return ErrPruned
	}
	return err
}

// Verify works a block's tweaks out again, and compares the index with that. It passes a block that has none yet.
func (b *Builder) Verify(ctx context.Context, index *store.Snapshot, height chain.Height) error {
	covered, exists := index.TweaksHeight()
	if !exists || height > covered || height < b.Network.TaprootHeight() {
		return nil
	}
	want, err := b.rowsAt(ctx, index, height)
	if err != nil {
		return err
	}
	var got []store.TweakRow
	err = index.TweaksOf(height, height, func(_ chain.Height, rows []store.TweakRow) bool {
		got = rows
		return false
	})
	if err == nil && !reflect.DeepEqual(got, want) {
		const cure = "run electrod drop-index silent_payments to have them built again"
		return fmt.Errorf("the tweaks of block %d are wrong, which can hide a silent payment; %s", height, cure)
	}
	return err
}

func (b *Builder) rowsAt(ctx context.Context, index *store.Snapshot, height chain.Height) ([]store.TweakRow, error) {
	hash, err := index.BlockHash(height)
	if err != nil {
		return nil, err
	}
	var block chain.Block
	if err := b.Source.WitnessBlock(ctx, hash, &block); err != nil { // the witnesses hold the keys
		return nil, err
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
	return rows, checkSpent(index, height, &block, spent)
}

func (b *Builder) spentBy(ctx context.Context, block *chain.Block, height chain.Height) (node.Spent, error) {
	spent, err := b.Source.Spent(ctx, block)
	if spent == nil && err == nil {
		const text = "no node says what block %d spends; that takes Bitcoin Core or Knots, and one that has not pruned it"
		return nil, node.NewError(node.MissingBlock, text, height)
	}
	return spent, err
}
