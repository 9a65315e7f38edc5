package bulk

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"electrod/internal/disk"
	"electrod/internal/progress"
	"electrod/internal/size"
	"electrod/sync/bulk/internal/runs"
)

// input is a stream that a stage uses up.
type input struct {
	lengths *runs.Lengths
	remove  func(shard int) error
}

// pass is a stage that works shard by shard. Its tasks must be repeatable.
type pass struct {
	inputs []input
	tasks  []func(ctx context.Context, shard int) error
	atOnce int // tasks
	// sync makes the tasks' output durable, and records it in the resume state.
	sync func() error
}

// run takes the shards a few at a time: merge, sync, commit, delete. That bounds
// both what a kill loses and the disk that inputs and outputs take together.
func (w *workspace) run(parent context.Context, p pass) error {
	stage := w.Stage
	for w.Stage == stage {
		work := w.work()
		w.Progress.Set(work)
		first := int(w.Shard)
		end, inputSize := w.nextGroup(p.inputs)
		// The output can be a little larger than the input, and extra merge passes take room too.
		if err := disk.Need(w.DataDir, 2*inputSize); err != nil {
			return err
		}

		group, ctx := errgroup.WithContext(parent)
		group.SetLimit(p.atOnce)
		// On a slow disk a group takes long enough to pass for a stall, so each task reports its share.
		var reporting sync.Mutex
		advance := func() {
			reporting.Lock()
			defer reporting.Unlock()
			work.Done += int64(inputSize) / int64(len(p.tasks)*(end-first))
			w.Progress.Set(work)
		}
		for _, task := range p.tasks {
			for shard := first; shard < end; shard++ {
				group.Go(func() error {
					if err := ctx.Err(); err != nil {
						return err
					}
					defer advance()
					return task(ctx, shard)
				})
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
		if err := p.sync(); err != nil {
			return err
		}
		if err := w.retire(p.inputs, first, end, inputSize); err != nil {
			return err
		}
	}
	return nil
}

// nextGroup says where the next few shards end. Small ones go in larger groups, since each group costs a commit.
func (w *workspace) nextGroup(inputs []input) (end int, inputSize size.Bytes) {
	end = int(w.Shard)
	least := end + max(4, w.Budget.Mergers)
	for end < runs.Shards && (end < least || inputSize < w.Budget.Memory/16) {
		for _, in := range inputs {
			inputSize += in.lengths[end]
		}
		end++
	}
	return end, inputSize
}

// retire commits that shards first..end-1 are done, and only then deletes their inputs.
func (w *workspace) retire(inputs []input, first, end int, inputSize size.Bytes) error {
	for _, in := range inputs {
		clear(in.lengths[first:end])
	}
	w.Merged += inputSize
	w.Shard = uint8(end)
	if end == runs.Shards {
		w.Stage++
		w.Shard = 0
	}
	var saved []byte // nil ends the first sync
	if w.Stage <= building {
		saved = w.encode()
	}
	err := w.Store.CommitResumeState(saved)
	if err != nil {
		return err
	}
	for _, in := range inputs {
		for shard := first; shard < end; shard++ {
			err = errors.Join(err, in.remove(shard))
		}
	}
	w.Committed()
	return err
}

func (w *workspace) work() progress.Work {
	// The join writes about half as much as it reads, to be read again.
	left := (w.Outputs.Total()+w.Spends.Total())*3/2 + w.History.Total() + w.Txids.Total() + w.Coins.Total()
	height := w.Store.Tip().Height
	return progress.Work{
		Phase: progress.Indexing, Height: height, Target: height,
		Done: int64(w.Merged), Total: int64(w.Merged + left), Unit: "B",
	}
}
