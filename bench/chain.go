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
	c := &benchChain{dir: filepath.Join(cache, fmt.Sprintf("chain-%d-seed-%d", shape.Txs, shape.Seed)), bitcoind: bitcoind}
	summary := filepath.Join(c.dir, "chain.json") // written last
	if text, err := os.ReadFile(summary); !errors.Is(err, fs.ErrNotExist) {
		return c, errors.Join(err, json.Unmarshal(text, c))
	}
	if err := errors.Join(os.RemoveAll(c.dir), os.MkdirAll(c.dir, 0o700)); err != nil {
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
	text, err := json.Marshal(c)
	return c, errors.Join(err, os.Remove(blocks), os.WriteFile(summary, text, 0o600))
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
	if err := errors.Join(node.AwaitHeight(ctx, c.Height), node.awaitIndexes(ctx)); err != nil {
		node.Stop()
		return nil, err
	}
	return node, nil
}

func (c *benchChain) String() string {
	txs := float64(c.Txs)
	return fmt.Sprintf("%d blocks, %d transactions, %.2f GB; a transaction averages %.0f bytes, %.2f inputs and %.2f outputs",
		c.Height, c.Txs, float64(c.Bytes)/1e9, float64(c.Bytes)/txs, float64(c.Inputs)/txs, float64(c.Outputs)/txs)
}
