package daemon

import (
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
	c := d.config
	if err := d.lockIfPresent(); err != nil {
		return err
	}
	if err := d.checkChain(ctx); err != nil {
		return err
	}
	genesis, err := c.Network.Genesis()
	if err != nil {
		return err
	}
	options := d.plan.store
	options.Log = d.log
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
		return nil, nil
	case err != nil:
		return nil, err
	case found.Genesis != d.config.Network.GenesisHash():
		return nil, fmt.Errorf("%s holds an index of %s, but network is %s; correct network, or set another data_dir",
			d.config.DataDir, chain.DescribeGenesis(found.Genesis), d.config.Network.Name)
	}
	return found.FirstBlock, nil
}

// nodeFacts is what decides whether a node will do.
type nodeFacts struct {
	node.Status
	genesis    chain.BlockHash
	otherChain bool // than the index's, from the same genesis block
}

func (d *Daemon) lookAtNode(ctx context.Context, firstBlock *chain.BlockHash) (found nodeFacts, err error) {
	found.Status, err = d.node.Status(ctx)
	if err != nil {
		return found, err
	}
	hashes, err := d.node.BlockHashes(ctx, 0, 2)
	if err != nil {
		return found, err
	}
	if len(hashes) == 0 {
		return found, node.NewError(node.WarmingUp, "the node at %s has no blocks yet", d.node.URL())
	}
	found.genesis = hashes[0]
	if firstBlock != nil && len(hashes) > 1 {
		known, err := d.node.Knows(ctx, *firstBlock)
		found.otherChain = !known
		return found, err
	}
	return found, nil
}

func (d *Daemon) wrongChain(found nodeFacts) error {
	c := d.config
	if found.genesis != c.Network.GenesisHash() {
		const text = "the node at %s is on %s, but network is %s; correct network or node.url"
		return fmt.Errorf(text, d.node.URL(), chain.DescribeGenesis(found.genesis), c.Network.Name)
	}
	if found.otherChain { // signets, and regtest chains, share a genesis block
		const text = "%s holds an index of another %s chain than the node at %s has; %s"
		const cure = "correct node.url, or set another data_dir"
		return fmt.Errorf(text, c.DataDir, c.Network.Name, d.node.URL(), cure)
	}
	return nil
}

func (d *Daemon) prunedError() error {
	const cure = "remove prune from bitcoin.conf and restart the node with -reindex"
	return fmt.Errorf("the node at %s is pruned, and electrod needs every block; %s", d.node.URL(), cure)
}

// checkNode waits for the node, and refuses one that can never do.
func (d *Daemon) checkNode(ctx context.Context, firstBlock *chain.BlockHash) error {
	var found nodeFacts
	look := func() (err error) {
		found, err = d.lookAtNode(ctx, firstBlock)
		if !node.FaultOf(err).Lasting() {
			return err
		}
		// A node that is starting listens a moment before it writes its cookie.
		if err := wait.Sleep(ctx, 500*time.Millisecond); err != nil {
			return err
		}
		found, err = d.lookAtNode(ctx, firstBlock)
		if node.FaultOf(err).Lasting() {
			return errors.New(err.Error()) // no longer a fault to wait out
		}
		return err
	}
	if err := d.monitor.Retry(ctx, look); err != nil {
		return err
	}
	if err := d.wrongChain(found); err != nil {
		return err
	}
	if found.Pruned {
		return d.prunedError()
	}
	d.node.Expect(firstBlock)
	d.log.Info("connected to the node", "url", d.node.URL(), "network", d.config.Network.Name, "height", found.Height)
	return nil
}
