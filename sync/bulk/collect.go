package bulk

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"electrod/internal/chain"
	"electrod/internal/progress"
	"electrod/internal/wait"
	"electrod/node"
	"electrod/store"
	"electrod/sync/bulk/internal/runs"
)

// collector turns blocks into chain rows and runs.
type collector struct {
	*workspace
	window            *window
	toOutputs         *runs.Writer[coinPayload]
	toSpends, toTxids *runs.Writer[runs.None]
	toHistory         *runs.Writer[runs.Twin]
	warnedOfSyncing   bool
}

// job is one block. Blocks are fetched and hashed in any order, and take turns
// only to be numbered.
type job struct {
	hash       chain.BlockHash
	work       progress.Work
	turn, done chan struct{}
}

func (w *workspace) collect(ctx context.Context) error {
	memory := w.Budget.Memory
	workers := w.Budget.Fetchers
	c := &collector{
		workspace: w,
		window:    newWindow(memory * 35 / 100),
		toHistory: runs.NewTwinWriter(w.history, memory*30/100, workers),
		toOutputs: runs.NewWriter(w.outputs, memory*20/100, workers),
		toSpends:  runs.NewWriter(w.spends, memory*8/100, workers),
		toTxids:   runs.NewWriter(w.txids, memory*7/100, workers),
	}
	defer c.window.release()
	for c.Stage == collecting {
		if err := c.untilCommit(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) untilCommit(parent context.Context) error {
	loader := c.Store.LoadChain()
	defer loader.Discard()
	group, ctx := errgroup.WithContext(parent)
	jobs := make(chan job)
	for range c.Budget.Fetchers + c.Budget.Extra {
		group.Go(func() error { return c.fetch(ctx, jobs, loader) })
	}
	var finished bool
	group.Go(func() (err error) {
		defer close(jobs)
		finished, err = c.plan(ctx, jobs)
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if finished {
		c.Stage = joining
	}
	return c.commit(parent, loader)
}

// survey is what the node has to offer from some height on.
type survey struct {
	status node.Status
	txs    chain.TxNum       // in the node's chain, or 0 if it does not say
	hashes []chain.BlockHash // from that height itself, to show whether the node is still on this branch
}

func (c *collector) survey(ctx context.Context, height chain.Height) (s survey, err error) {
	const hashesAtOnce = 1000
	s.status, err = c.Node.Status(ctx)
	if err != nil {
		return s, err
	}
	s.txs, err = c.Node.TxCount(ctx)
	if err != nil {
		return s, err
	}
	left := max(0, int(s.status.Height-height)-c.UndoBlocks)
	s.hashes, err = c.Node.BlockHashes(ctx, height, 1+min(left, hashesAtOnce))
	return s, err
}

// plan hands out blocks until a commit is due or there are none left to collect.
func (c *collector) plan(ctx context.Context, jobs chan<- job) (finished bool, err error) {
	tip := c.Store.Tip()
	height, hash := tip.Height, tip.Hash
	due := time.Now().Add(c.Budget.Checkpoint)
	overdue := func() bool { return height > tip.Height && time.Now().After(due) }
	turn := make(chan struct{})
	close(turn)
	for !overdue() {
		var found survey
		err := c.Monitor.Retry(ctx, func() (err error) {
			found, err = c.survey(ctx, height)
			return err
		})
		if err != nil {
			return false, err
		}
		status := found.status
		hashes := found.hashes
		work := progress.Work{
			Phase: progress.Collecting, Target: max(status.Height, status.Headers), Total: int64(found.txs),
		}
		c.advise(status)

		// If the node has left this branch, only a finished index can roll back.
		if len(hashes) < 2 || hashes[0] != hash {
			if !status.Syncing {
				return true, nil
			}
			if err := wait.Sleep(ctx, time.Second); err != nil {
				return false, err
			}
			continue
		}
		for i := 1; i < len(hashes) && !overdue(); i++ {
			height++
			hash = hashes[i]
			work.Height = height
			j := job{hash, work, turn, make(chan struct{})}
			select {
			case jobs <- j:
				turn = j.done
			case <-ctx.Done():
				return false, ctx.Err()
			}
		}
	}
	return false, nil
}

// advise tells the operator, once, what will make the sync wait.
func (c *collector) advise(status node.Status) {
	if status.Syncing && !c.warnedOfSyncing {
		c.warnedOfSyncing = true
		c.Log.Info("the node is still syncing; collecting behind it",
			"node_height", status.Height, "headers", status.Headers)
	}
}

func (c *collector) fetch(ctx context.Context, jobs <-chan job, loader *store.ChainLoader) error {
	var block chain.Block
	var d digest
	for j := range jobs {
		if err := c.Monitor.Retry(ctx, func() error { return c.Blocks.Block(ctx, j.hash, &block) }); err != nil {
			return err
		}
		d.read(&block, c.Store.Key())
		select {
		case <-j.turn:
		case <-ctx.Done():
			return ctx.Err()
		}
		first, err := loader.Add(&block)
		if err != nil {
			return err
		}
		c.report(j.work, first+chain.TxNum(len(block.Txs)))
		close(j.done)

		d.pair(first, c.window)
		if err := c.write(&d.records); err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) write(r *records) error {
	return errors.Join(
		c.toHistory.Add(r.history),
		c.toOutputs.Add(r.outputs),
		c.toSpends.Add(r.spends),
		c.toTxids.Add(r.txids),
	)
}

// report counts transactions if the node gives their total: heights say little
// about the time left, as early blocks are nearly empty.
func (c *collector) report(work progress.Work, txs chain.TxNum) {
	work.Done = int64(txs)
	work.Unit = "tx"
	if work.Total == 0 {
		work.Done = int64(work.Height)
		work.Total = int64(work.Target)
		work.Unit = "blocks"
	}
	c.Progress.Set(work)
}

// commit drains the window, syncs the runs, and records their lengths with the new tip.
func (c *collector) commit(ctx context.Context, loader *store.ChainLoader) error {
	var group errgroup.Group
	group.SetLimit(c.Budget.Fetchers)
	for i := range c.window.parts {
		group.Go(func() error { return errors.Join(ctx.Err(), c.window.parts[i].drain(c.toOutputs)) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	streams := []struct {
		commit  func() (runs.Lengths, error)
		lengths *runs.Lengths
	}{
		{c.toHistory.Commit, &c.History},
		{c.toOutputs.Commit, &c.Outputs},
		{c.toSpends.Commit, &c.Spends},
		{c.toTxids.Commit, &c.Txids},
	}
	for _, stream := range streams {
		group.Go(func() (err error) {
			*stream.lengths, err = stream.commit()
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := loader.Commit(c.encode()); err != nil {
		return err
	}
	c.Committed()
	return nil
}
