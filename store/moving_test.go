package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rigtest"
)

// archive is a BlockSource of every block that a test has made.
type archive map[chain.BlockHash][]byte

func archiveOf(blocks []*wire.MsgBlock) archive {
	a := archive{}
	for _, block := range blocks {
		a[chain.BlockHash(block.BlockHash())] = chaingen.Bytes(block)
	}
	return a
}

func (a archive) Block(hash chain.BlockHash) (*chain.Block, error) {
	block := new(chain.Block)
	return block, block.Parse(a[hash])
}

func (a archive) Tx(loc chain.TxLocation) (*chain.Tx, error) {
	return chain.ParseTx(a[loc.Block][loc.Offset:][:loc.Size])
}

// Readers hold snapshots across the writer's blocks and deep rollbacks, a folder's
// folds and interruptions, and units that move after a wandering hot spot. Each
// round ends by dropping the process's state at a random point of a fold.
func TestNoFalseNegativesWhileEverythingMoves(t *testing.T) {
	for seed := range uint64(rigtest.Scale(t, "TRIAL_SEEDS", 1)) {
		blocks := rigtest.Chain(chaingen.Shape{Seed: seed, Txs: 3000, TxsPerBlock: 25})
		scripts, heights := heightsOf(blocks)
		source, dir, log := archiveOf(blocks), t.TempDir(), new(rigtest.Log)
		r := rand.New(rand.NewPCG(seed, 0))
		for round := range uint64(4) {
			s, stop := runFilters(t, dir, 2*size.KiB, log)
			ctx, cancel := context.WithCancel(t.Context())
			var tasks sync.WaitGroup
			t.Cleanup(tasks.Wait) // before the store closes
			repeat := func(stream uint64, step func(*rand.Rand) error) {
				tasks.Go(func() {
					for r := rand.New(rand.NewPCG(seed, round*10+stream)); ctx.Err() == nil; runtime.Gosched() {
						if err := step(r); err != nil && !errors.Is(err, context.Canceled) {
							t.Errorf("seed %d: %v", seed, err)
							cancel()
						}
					}
				})
			}
			for reader := range uint64(2) {
				repeat(1+reader, func(r *rand.Rand) (err error) {
					snap, hot := s.Snapshot(), byte(r.Uint32())
					defer snap.Release()
					for n := 0; n < 100 && err == nil; n++ {
						i := r.IntN(len(scripts))
						err = errors.Join(expectFundings(snap, scripts[i], heights[i]), missIn(snap, r, hot))
					}
					time.Sleep(time.Millisecond)
					return err
				})
			}
			var folds atomic.Int32
			repeat(3, func(r *rand.Rand) error {
				defer folds.Add(1)
				return s.Fold(ctx, FoldOptions{MergeShare: r.Float64()})
			})

			for range 14 {
				height := int(s.Tip().Height)
				_, err := s.Apply(parse(t, blocks[height+1:min(max(height, 100)+1+r.IntN(16), len(blocks))]...), 2)
				for depth := r.IntN(8); depth > 0 && err == nil && s.Tip().Height > 0; depth-- {
					_, err = s.Rollback(source)
				}
				check(t, err)
				time.Sleep(time.Duration(r.IntN(100)) * time.Millisecond)
			}
			// How far folds get beside the writer is up to the scheduler, so they go on until one is done.
			rigtest.Eventually(t, func() error {
				if round%2 == 0 && folds.Load() == 0 && !t.Failed() {
					return fmt.Errorf("seed %d: no fold has ended", seed)
				}
				return nil
			})
			cancel()
			tasks.Wait()
			snap := s.Snapshot()
			_, err := snap.Check(t.Context(), func(string) {})
			for i := 0; i < len(scripts) && err == nil; i++ {
				err = expectFundings(snap, scripts[i], heights[i])
			}
			snap.Release()
			check(t, err)
			stop()
		}
		if log.String() != "" {
			t.Errorf("seed %d: the log says: %s", seed, log)
		}
	}
}
