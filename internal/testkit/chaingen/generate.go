package chaingen

import (
	"iter"
	"math"
	"math/rand/v2"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
)

// The averages of mainnet that a generated chain follows.
const (
	meanInputs     = 2.5
	meanOutputs    = 2.75
	newScriptShare = 0.42
	paddingBytes   = 114 // in each input's witness; brings a transaction to about 555 bytes
)

// Shape describes a chain.
type Shape struct {
	Seed        uint64
	Txs         int // besides coinbases
	TxsPerBlock int
	EmptyTail   int // blocks at the end with a coinbase only
}

// Generate yields the blocks after genesis: enough empty ones for coinbases to
// mature, then the transactions, then the empty tail.
func Generate(shape Shape) iter.Seq[*wire.MsgBlock] {
	return func(yield func(*wire.MsgBlock) bool) {
		full := (shape.Txs + shape.TxsPerBlock - 1) / shape.TxsPerBlock
		g := &generator{
			rand:    rand.New(rand.NewPCG(shape.Seed, 0)),
			due:     make([][]Coin, full),
			logSpan: lifetimeSpan(full),
			padding: make([]byte, paddingBytes),
		}
		parent := &Genesis().Header
		left := shape.Txs
		for i := range Maturity + full + shape.EmptyTail {
			var txs []*wire.MsgTx
			now := i - Maturity
			if now >= 0 && now < full {
				txs = g.fill(now, min(left, shape.TxsPerBlock))
				left -= len(txs)
			}
			miner := g.owner()
			block := Mine(parent, chain.Height(i+1), miner, 0, txs)
			if i < full { // matures exactly in full block i
				g.due[i] = append(g.due[i], CoinOf(block.Transactions[0], 0, miner))
			}
			parent = &block.Header
			if !yield(block) {
				return
			}
		}
	}
}

type generator struct {
	rand    *rand.Rand
	due     [][]Coin // by the full block that is to spend them
	young   []Coin   // made in the current block and not yet scheduled
	logSpan float64
	owners  Owner
	padding []byte
}

// lifetimeSpan finds L such that, with lifetimes of e^U(0,L) - 1 blocks, the
// share of coins spent before the chain ends is meanInputs/meanOutputs.
func lifetimeSpan(blocks int) float64 {
	low, high := 0.0, 30.0
	for range 50 {
		mid := (low + high) / 2
		spent := 0.0
		for left := 1; left <= blocks; left++ {
			spent += min(1, math.Log(float64(left+1))/mid)
		}
		if spent > float64(blocks)*meanInputs/meanOutputs {
			low = mid
		} else {
			high = mid
		}
	}
	return low
}

// owner picks a new script, or an old one with a chance of about 1/rank.
func (g *generator) owner() Owner {
	if g.owners == 0 || g.rand.Float64() < newScriptShare {
		g.owners++
		return g.owners
	}
	return Owner(math.Pow(float64(g.owners), g.rand.Float64()))
}

// atLeastOne draws from a geometric distribution with the given mean.
func (g *generator) atLeastOne(mean float64) int {
	n := 1
	for n < 100 && g.rand.Float64()*mean > 1 {
		n++
	}
	return n
}

// fill makes the transactions of full block now.
func (g *generator) fill(now, count int) []*wire.MsgTx {
	sameBlock := meanOutputs * min(1, math.Ln2/g.logSpan) // coins that each transaction adds to this block's dues
	txs := make([]*wire.MsgTx, count)
	for i := range txs {
		tx := &wire.MsgTx{Version: 2}
		var total chain.Amount
		duePerTx := float64(len(g.due[now])) / float64(count-i)
		coins := g.take(now, g.atLeastOne(duePerTx+sameBlock))
		for _, coin := range coins {
			tx.AddTxIn(coin.input(g.padding))
			total += coin.Value
		}
		g.pay(tx, total, now)
		txs[i] = tx
	}
	g.schedule(now)
	if now+1 < len(g.due) {
		g.due[now+1] = append(g.due[now+1], g.due[now]...)
	}
	g.due[now] = nil
	return txs
}

// take removes up to n coins that are due, and at least one: while few coins
// exist it spends a young one early.
func (g *generator) take(now, n int) (coins []Coin) {
	pool := &g.due[now]
	if len(*pool) == 0 {
		pool = &g.young
		n = 1
	}
	for ; n > 0 && len(*pool) > 0; n-- {
		i := g.rand.IntN(len(*pool))
		last := len(*pool) - 1
		coins = append(coins, (*pool)[i])
		(*pool)[i] = (*pool)[last]
		*pool = (*pool)[:last]
	}
	return coins
}

// pay shares total among new outputs of tx.
func (g *generator) pay(tx *wire.MsgTx, total chain.Amount, now int) {
	owners := make([]Owner, g.atLeastOne(meanOutputs))
	for i := range owners {
		value := total
		left := len(owners) - i
		if left > 1 {
			value = chain.Amount(float64(total) / float64(left) * (0.5 + g.rand.Float64()))
		}
		owners[i] = g.owner()
		tx.AddTxOut(owners[i].Pay(value))
		total -= value
	}
	id := tx.TxHash()
	for i, owner := range owners {
		coin := Coin{wire.OutPoint{Hash: id, Index: uint32(i)}, owner, chain.Amount(tx.TxOut[i].Value)}
		if g.rand.Float64()*g.logSpan < math.Ln2 {
			g.due[now] = append(g.due[now], coin)
		} else {
			g.young = append(g.young, coin)
		}
	}
}

// schedule gives a lifetime of at least one block to the coins that outlived their own.
func (g *generator) schedule(now int) {
	for _, coin := range g.young {
		life := int(math.Exp(math.Ln2+g.rand.Float64()*(g.logSpan-math.Ln2))) - 1
		at := now + max(life, 1)
		if at < len(g.due) {
			g.due[at] = append(g.due[at], coin)
		}
	}
	g.young = g.young[:0]
}
