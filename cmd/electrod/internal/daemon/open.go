package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"electrod/internal/chain"
	"electrod/internal/wait"
	"electrod/node"
	"electrod/store"
)

// open checks the data directory and the node against the configuration and
// each other. Only when all agree does it write anything.
func (d *Daemon) open(ctx context.Context) error {
	if err := d.lockIfPresent(); err != nil {
		return err
	}
	if err := d.checkChain(ctx); err != nil {
		return err
	}
	if err := d.refuseGap(ctx); err != nil {
		return err
	}
	return d.openIndex(ctx, optionalIndexes(d.config))
}

// openIndex makes one if there is none.
func (d *Daemon) openIndex(ctx context.Context, indexes map[store.OptionalIndex]bool) error {
	c := d.config
	genesis, err := c.Network.Genesis()
	if err != nil {
		return err
	}
	options := d.plan.store
	options.Log = d.log
	options.Indexes = indexes
	options.Progress = &d.progress
	return d.retryWhenFull(ctx, func(ctx context.Context) (err error) {
		if err := d.makeDataDir(); err != nil {
			return err
		}
		if err := d.lockIfPresent(); err != nil {
			return err
		}
		d.store, err = store.OpenContext(ctx, c.DataDir, genesis, options)
		return err
	})
}

// checkChain makes sure that the configuration, any index and the node are of one chain.
func (d *Daemon) checkChain(ctx context.Context) error {
	firstBlock, err := d.inspect(ctx)
	if err != nil {
		return err
	}
	return d.checkNode(ctx, firstBlock)
}

// inspect checks an existing index, and returns the hash of its block 1 if it has one.
func (d *Daemon) inspect(ctx context.Context) (*chain.BlockHash, error) {
	found, err := store.Inspect(ctx, d.config.DataDir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		d.inspected.Store(&store.Tip{Hash: d.config.Network.GenesisHash()})
		return nil, nil
	case err != nil:
		return nil, err
	case found.Genesis != d.config.Network.GenesisHash():
		return nil, fmt.Errorf("%s holds an index of %s, but network is %s; correct network, or set another data_dir",
			d.config.DataDir, chain.DescribeGenesis(found.Genesis), d.config.Network.Name)
	}
	d.inspected.Store(&found.Tip)
	return found.FirstBlock, nil
}

// nodeIsAway reports whether the node is down, starting or busy, which is to be waited out.
func (d *Daemon) nodeIsAway(ctx context.Context) bool {
	err := d.failover.ChooseFirst(ctx)
	if err == nil {
		_, err = d.node.BestHash(ctx)
	}
	return isPassing(err)
}

func isPassing(err error) bool {
	fault := node.FaultOf(err)
	return !fault.Answers() && !fault.Lasting()
}

// checkNode waits for the node, and refuses one that will not do until somebody mends it.
func (d *Daemon) checkNode(ctx context.Context, firstBlock *chain.BlockHash) error {
	var at node.Status
	var refusal error
	look := func() (err error) {
		at, err = d.lookAtNode(ctx, firstBlock)
		if node.FaultOf(err) == node.Unauthorized {
			// A node that is starting listens a moment before it writes its cookie.
			_ = wait.Sleep(ctx, 500*time.Millisecond) // if ctx ends, so does the next look
			at, err = d.lookAtNode(ctx, firstBlock)
		}
		if node.FaultOf(err).Lasting() {
			refusal = err
			return errRefused
		}
		return err
	}
	err := d.monitor.Retry(ctx, look)
	if err != nil {
		return d.hintAtCredentials(cmp.Or(refusal, err))
	}
	d.node.Expect(firstBlock)
	d.log.Info("connected to the node", "url", d.node.URL(), "network", d.config.Network.Name, "height", at.Height)
	return nil
}

// errRefused ends the monitor's waiting, which any fault of the node's would prolong.
var errRefused = errors.New("the node will not do")

func (d *Daemon) lookAtNode(ctx context.Context, firstBlock *chain.BlockHash) (node.Status, error) {
	if err := d.failover.ChooseFirst(ctx); err != nil {
		return node.Status{}, err
	}
	at, err := d.node.Status(ctx)
	if err != nil {
		return at, err
	}
	if err := d.node.Check(ctx, firstBlock); err != nil {
		return at, err
	}
	_, err = d.node.AskFeatures(ctx)
	return at, err
}

// hintAtCredentials adds what looks wrong with credentials that the node has refused.
func (d *Daemon) hintAtCredentials(err error) error {
	hint := d.config.CredentialsHint()
	if hint == "" || node.FaultOf(err) != node.Unauthorized {
		return err
	}
	return fmt.Errorf("%w (%s)", err, hint)
}

// patiently repeats a job for as long as the node is away.
func (d *Daemon) patiently(ctx context.Context, job func() error) error {
	var outcome error
	err := d.monitor.Retry(ctx, func() error {
		outcome = job()
		if isPassing(outcome) {
			return outcome
		}
		return nil
	})
	return cmp.Or(err, outcome)
}
