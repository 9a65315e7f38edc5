package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
)

// benchChain is a generated chain that a node has accepted. It is kept between runs.
type benchChain struct {
	Height                      chain.Height
	Txs, Inputs, Outputs, Bytes int

	dir, bitcoind string
}

// prepareChain finds the chain under cache, or generates it and has a node validate it.
func prepareChain(ctx context.Context, cache, bitcoind string, shape chaingen.Shape) (*benchChain, error) {
	name := fmt.Sprintf("chain-%d-seed-%d", shape.Txs, shape.Seed)
	c := &benchChain{dir: filepath.Join(cache, name), bitcoind: bitcoind}
	summary := filepath.Join(c.dir, "chain.json") // written last
	text, err := os.ReadFile(summary)
	if err == nil {
		return c, json.Unmarshal(text, c)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := emptyDir(c.dir); err != nil {
		return nil, err
	}
	log.Printf("generating %d transactions in %s; later runs reuse them", shape.Txs, c.dir)
	blocks := filepath.Join(c.dir, "blocks.dat")
	if err := c.generate(ctx, blocks, shape); err != nil {
		return nil, err
	}
	log.Printf("waiting for the node to validate %d blocks", c.Height)
	node, err := c.startNode(ctx, rig.NodeOptions{Args: []string{"-loadblock=" + blocks, "-dbcache=2000"}})
	if err != nil {
		return nil, err
	}
	node.Stop()
	if err := os.Remove(blocks); err != nil {
		return nil, err
	}
	text, err = json.Marshal(c)
	if err != nil {
		return nil, err
	}
	return c, os.WriteFile(summary, text, 0o600)
}

func (c *benchChain) generate(ctx context.Context, path string, shape chaingen.Shape) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	out := bufio.NewWriter(file)
	for block := range chaingen.Generate(shape) {
		if err := errors.Join(ctx.Err(), chaingen.WriteFramed(out, block)); err != nil {
			return err
		}
		c.Height++
		c.Bytes += block.SerializeSize()
		for _, tx := range block.Transactions {
			c.Txs++
			c.Inputs += len(tx.TxIn)
			c.Outputs += len(tx.TxOut)
		}
	}
	return out.Flush()
}

// startNode runs a node on the chain and waits until it is at the tip.
func (c *benchChain) startNode(ctx context.Context, o rig.NodeOptions) (*benchNode, error) {
	o.Dir = filepath.Join(c.dir, "node")
	node, err := startNode(ctx, c.bitcoind, o)
	if err != nil {
		return nil, err
	}
	err = node.AwaitHeight(ctx, c.Height)
	if err == nil {
		err = node.awaitIndexes(ctx)
	}
	if err != nil {
		node.Stop()
		return nil, err
	}
	return node, nil
}

func (c *benchChain) String() string {
	txs := float64(c.Txs)
	whole := fmt.Sprintf("%d blocks, %d transactions, %.2f GB", c.Height, c.Txs, float64(c.Bytes)/1e9)
	average := fmt.Sprintf("%.0f bytes, %.2f inputs and %.2f outputs",
		float64(c.Bytes)/txs, float64(c.Inputs)/txs, float64(c.Outputs)/txs)
	return whole + "; a transaction averages " + average
}

func (b *bench) chainOf(ctx context.Context, txs int) (*benchChain, error) {
	shape := b.shape
	shape.Txs = txs
	return prepareChain(ctx, b.dir, b.bitcoind, shape)
}

// withNode runs use against a node on a chain of so many transactions, whose files are in the kernel's cache.
func (b *bench) withNode(ctx context.Context, txs int, o rig.NodeOptions, use func(*chainNode) error) error {
	c, err := b.chainOf(ctx, txs)
	if err != nil {
		return err
	}
	if err := warm(c.dir); err != nil {
		return err
	}
	node, err := c.startNode(ctx, o)
	if err != nil {
		return err
	}
	defer node.Stop()
	return use(&chainNode{node, c})
}

// chainNode is a node at the tip of a generated chain.
type chainNode struct {
	*benchNode
	chain *benchChain
}
