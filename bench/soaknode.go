package main

import (
	"context"
	"errors"
	"log"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
)

// The soak's own owners, which no generated chain has.
const (
	soakMiner = unusedOwner - 1 - iota
	soakPayee
)

// soakBlocks is how many full blocks the chain has. They are several times what electrod can cache.
const soakBlocks = 20

// soakNode is a real node with no txindex, behind a proxy that hides its block files. So each transaction costs
// a whole block.
type soakNode struct {
	*benchNode
	proxy       *rig.Proxy
	model       *model.Model // of the chain before any payment
	heavy, wide *wire.MsgTx

	tip    *wire.BlockHeader
	height chain.Height
	coin   chaingen.Coin // what the next payment spends

	mu   sync.Mutex
	paid []model.HistoryItem
}

func (b *bench) startSoakNode(ctx context.Context) (*soakNode, error) {
	shape := chaingen.Shape{Seed: b.shape.Seed, Txs: soakBlocks * 2000, TxsPerBlock: 2000}
	blocks := slices.AppendSeq([]*wire.MsgBlock{chaingen.Genesis()}, chaingen.Generate(shape))
	n := &soakNode{tip: &blocks[len(blocks)-1].Header, height: chain.Height(len(blocks) - 1)}
	first := len(blocks)
	for range chaingen.Maturity + 3 {
		blocks = append(blocks, n.nextBlock())
	}
	reward := func(i int) chaingen.Coin { return chaingen.CoinOf(blocks[first+i].Transactions[0], 0, soakMiner) }
	parent, heavy := chaingen.Heavy(reward(0), soakMiner)
	n.heavy = heavy
	n.wide = chaingen.Wide(reward(1))
	n.coin = reward(2)
	blocks = append(blocks, n.nextBlock(parent, n.heavy), n.nextBlock(n.wide))

	var err error
	n.model, err = model.New(blocks, nil)
	if err != nil {
		return nil, err
	}
	dir, err := b.freshDir("soak-node")
	if err != nil {
		return nil, err
	}
	n.benchNode, err = startNode(ctx, b.bitcoind, rig.NodeOptions{Dir: dir, REST: true})
	if err != nil {
		return nil, err
	}
	n.proxy = rig.StartProxy(&n.RPC)
	for _, block := range blocks[1:] {
		if err := n.Submit(ctx, block); err != nil {
			n.close()
			return nil, err
		}
	}
	return n, nil
}

func (n *soakNode) close() {
	n.Kill()
	n.proxy.Close()
}

// throughProxy is the node as electrod is told of it.
func (n *soakNode) throughProxy() *benchNode { return &benchNode{Node: &rig.Node{RPC: n.proxy.RPC}} }

func (n *soakNode) nextBlock(txs ...*wire.MsgTx) *wire.MsgBlock {
	n.height++
	block := chaingen.Mine(n.tip, n.height, soakMiner, 0, txs)
	n.tip = &block.Header
	return block
}

// payments is soakPayee's history, of which the last entry may still be on its way to the node.
func (n *soakNode) payments() []model.HistoryItem {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.paid)
}

// pay mines a block that pays soakPayee.
func (n *soakNode) pay(ctx context.Context) error {
	const amount = 1000
	tx := chaingen.Spend([]chaingen.Coin{n.coin}, soakMiner.Pay(n.coin.Value-amount), soakPayee.Pay(amount))
	n.coin = chaingen.CoinOf(tx, 0, soakMiner)
	block := n.nextBlock(tx)
	n.mu.Lock()
	n.paid = append(n.paid, model.HistoryItem{Height: int(n.height), TxHash: tx.TxHash().String()})
	n.mu.Unlock()
	return n.Submit(ctx, block)
}

// misbehave takes the node through its troubles, about once a minute, while running lasts. It leaves the node well.
func (n *soakNode) misbehave(ctx, running context.Context) error {
	troubles := []struct {
		name   string
		suffer func() error
	}{
		{"slows", func() error { return n.slow(running) }},
		{"hangs", func() error { return n.hang(running) }},
		{"restarts", func() error { return n.restart(ctx, running) }},
	}
	for turn := 0; running.Err() == nil; turn++ {
		if err := n.pay(ctx); err != nil {
			return err
		}
		rest(running, 10*time.Second)
		trouble := troubles[turn%len(troubles)]
		log.Printf("the node %s", trouble.name)
		if err := trouble.suffer(); err != nil {
			return err
		}
	}
	return nil
}

func (n *soakNode) slow(running context.Context) error {
	n.proxy.Set(func(w http.ResponseWriter, r *http.Request, _ string, node http.Handler) {
		time.Sleep(200 * time.Millisecond)
		node.ServeHTTP(w, r)
	})
	rest(running, 12*time.Second)
	n.proxy.Set(nil)
	return nil
}

// hang lasts longer than a wallet's call may take.
func (n *soakNode) hang(running context.Context) error {
	err := syscall.Kill(n.PID(), syscall.SIGSTOP)
	rest(running, 12*time.Second)
	return errors.Join(err, syscall.Kill(n.PID(), syscall.SIGCONT))
}

func (n *soakNode) restart(ctx, running context.Context) error {
	n.Stop()
	rest(running, 3*time.Second)
	return n.Start(ctx)
}
