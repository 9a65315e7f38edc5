package main

import (
	"bytes"
	"math/rand/v2"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/bench/internal/shard"
	"electrod/bench/internal/standin"
	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
)

// New transactions are like mainnet's on average.
const (
	meanInputs    = 2.55
	meanOutputs   = 2.7
	newShare      = 0.4  // of outputs, that pay a new script
	oldCoinShare  = 0.07 // of a month's inputs, that spend a coin from before the year
	signatureSize = 130
)

// traffic makes transactions that spend a shard's coins and pay scripts in it.
// The IDs of their own coins fall anywhere.
type traffic struct {
	manifest *shard.Manifest
	random   *rand.Rand
	old      []shard.Coin // the shard's, still unspent
	young    []shard.Coin // made here
	scripts  [][]byte     // paid so far
}

func newTraffic(m *shard.Manifest) *traffic {
	return &traffic{manifest: m, random: rand.New(rand.NewPCG(3, 4)), old: m.Spendable}
}

// count is at least 1, and geometrically distributed.
func (t *traffic) count(mean float64) int {
	count := 1
	for t.random.Float64() > 1/mean {
		count++
	}
	return count
}

// takeOld gives fewer once the coins run out.
func (t *traffic) takeOld(count int) []shard.Coin {
	taken := t.old[:min(count, len(t.old))]
	t.old = t.old[len(taken):]
	return taken
}

// takeMixed takes coins of the ages that blocks spend.
func (t *traffic) takeMixed(count int) (coins []shard.Coin) {
	for range count {
		wantOld := len(t.old) > 0 && t.random.Float64() < oldCoinShare
		if wantOld || len(t.young) == 0 {
			coins = append(coins, t.takeOld(1)...)
			continue
		}
		i := t.random.IntN(len(t.young))
		last := len(t.young) - 1
		coins = append(coins, t.young[i])
		t.young[i] = t.young[last]
		t.young = t.young[:last]
	}
	return coins
}

// script is new, or one of the earlier ones, of which the first are paid most.
func (t *traffic) script() []byte {
	if len(t.scripts) > 0 && t.random.Float64() > newShare {
		among := max(1, len(t.scripts)>>t.random.IntN(12))
		return t.scripts[t.random.IntN(among)]
	}
	script := shard.NewScript(&t.manifest.Key, t.random)
	t.scripts = append(t.scripts, script)
	return script
}

var signature = wire.TxWitness{make([]byte, signatureSize)}

// spend pays a hundredth as the fee.
func (t *traffic) spend(coins []shard.Coin) *wire.MsgTx {
	tx := wire.NewMsgTx(2)
	var total chain.Amount
	for _, coin := range coins {
		from := wire.OutPoint{Hash: chainhash.Hash(coin.OutPoint.TxID), Index: uint32(coin.OutPoint.Index)}
		tx.AddTxIn(wire.NewTxIn(&from, nil, signature))
		total += coin.Value
	}
	outputs := t.count(meanOutputs)
	each := (total - total/100) / chain.Amount(outputs)
	for range outputs {
		tx.AddTxOut(wire.NewTxOut(int64(each), t.script()))
	}
	id := chain.TxID(tx.TxHash())
	for i := range chain.OutIndex(outputs) {
		t.young = append(t.young, shard.Coin{OutPoint: chain.OutPoint{TxID: id, Index: i}, Value: each})
	}
	return tx
}

// spendOld makes transactions with so many inputs in all, each of which spends one of the shard's coins.
func (t *traffic) spendOld(inputs int) (txs []*wire.MsgTx) {
	for inputs > 0 && len(t.old) > 0 {
		coins := t.takeOld(min(inputs, t.count(meanInputs)))
		txs = append(txs, t.spend(coins))
		inputs -= len(coins)
	}
	return txs
}

// mine adds a block to the node's chain.
func mine(node *standin.Node, txs []*wire.MsgTx) error {
	headers := node.Headers()
	var parent wire.BlockHeader
	if err := parent.Deserialize(bytes.NewReader(headers[len(headers)-1][:])); err != nil {
		return err
	}
	block := chaingen.Mine(&parent, chain.Height(len(headers)), 0, 0, txs)
	node.AddBlock(chaingen.Bytes(block))
	return nil
}

// mineMonth adds a little over 1% to the node's chain, in full blocks.
func (t *traffic) mineMonth(node *standin.Node) error {
	const leastBlocks = 3 // electrod does not fold fewer
	blocks := max(len(node.Headers())/100+1, leastBlocks)
	for range blocks {
		txs := make([]*wire.MsgTx, shard.TxsPerBlock-1)
		for i := range txs {
			txs[i] = t.spend(t.takeMixed(t.count(meanInputs)))
		}
		if err := mine(node, txs); err != nil {
			return err
		}
	}
	return nil
}
