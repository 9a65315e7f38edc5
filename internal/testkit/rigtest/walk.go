package rigtest

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
)

const (
	owners = 12
	// Only the first funded coinbases are spent, and no reorg goes below walkFloor, so they stay mature.
	funded    = 20
	walkFloor = funded + chaingen.Maturity
)

// Walk does random things to a node, real or not, which alone decides what comes of them.
type Walk struct {
	*model.Model // the node as last read
	Rand         *rand.Rand
	Scripts      []string // every one that the walk pays

	t      testing.TB
	node   *rig.RPC
	salt   uint32
	owner  map[string]chaingen.Owner
	txs    map[string]*wire.MsgTx       // every one that was made, by txid
	chains map[rig.Tip][]*wire.MsgBlock // every one that was made
}

// NewWalk gives a node that holds only genesis some mature coins.
func NewWalk(t testing.TB, node *rig.RPC, seed uint64) *Walk {
	w := &Walk{
		Rand: rand.New(rand.NewPCG(seed, 0)), t: t, node: node,
		owner: map[string]chaingen.Owner{}, txs: map[string]*wire.MsgTx{}, chains: map[rig.Tip][]*wire.MsgBlock{},
	}
	for o := range chaingen.Owner(owners) {
		w.owner[string(o.Script())] = o
		w.Scripts = append(w.Scripts, model.ScriptHash(o.Script()))
	}
	blocks := []*wire.MsgBlock{chaingen.Genesis()}
	for len(blocks) <= walkFloor {
		blocks = w.extend(blocks, nil)
	}
	w.Model = Model(t, blocks)
	return w
}

// Refresh reads the node.
func (w *Walk) Refresh() {
	blocks, err := w.node.Chain(w.t.Context(), w.Blocks)
	Check(w.t, err)
	mempool, err := w.node.Mempool(w.t.Context())
	Check(w.t, err)
	w.Model = Model(w.t, blocks, mempool...)
}

// UseNode has the walk go on at another node.
func (w *Walk) UseNode(node *rig.RPC) {
	w.node = node
	w.Refresh()
}

// owns is false for a coin that does not exist, or that somebody else has paid elsewhere.
func (w *Walk) owns(coin model.Coin) bool {
	if coin.TxOut == nil {
		return false
	}
	_, known := w.owner[string(coin.PkScript)]
	return known
}

// Bury adds empty blocks.
func (w *Walk) Bury(count int) {
	blocks := w.Blocks
	for range count {
		blocks = w.extend(blocks, nil)
	}
	w.Model = Model(w.t, blocks, w.Mempool...) // the node may already have pruned some
}

func (w *Walk) anyOwner() chaingen.Owner { return chaingen.Owner(w.Rand.IntN(owners)) }

func (w *Walk) extend(blocks []*wire.MsgBlock, txs []*wire.MsgTx) []*wire.MsgBlock {
	w.salt++
	parent := &blocks[len(blocks)-1].Header
	block := chaingen.Mine(parent, chain.Height(len(blocks)), w.anyOwner(), w.salt, txs)
	blocks = append(slices.Clip(blocks), block)
	w.chains[rig.TipOf(&model.Model{Blocks: blocks})] = blocks
	Submit(w.t, w.node, block)
	return blocks
}

// spend makes a transaction of up to three of m's coins, the first of them given if it is not nil.
func (w *Walk) spend(m *model.Model, first *wire.OutPoint, fee chain.Amount) *wire.MsgTx {
	points := slices.DeleteFunc(m.OutPoints(), func(p wire.OutPoint) bool {
		coin := m.Coins[p]
		return !w.owns(coin) || (coin.Coinbase && coin.Height > funded) || coin.Value < 1e6 || (first != nil && p == *first)
	})
	var coins []chaingen.Coin
	total := -fee
	inputs := 1 + w.Rand.IntN(3)
	for len(coins) < inputs && len(points) > 0 {
		point := first
		first = nil
		if point == nil {
			youngest := min(len(points), 1<<w.Rand.IntN(10)) // young coins make chains
			i := len(points) - 1 - w.Rand.IntN(youngest)
			point = new(points[i])
			points = slices.Delete(points, i, i+1)
		}
		coin := m.Coins[*point]
		owner := w.owner[string(coin.PkScript)]
		coins = append(coins, chaingen.Coin{OutPoint: *point, Owner: owner, Value: chain.Amount(coin.Value)})
		total += chain.Amount(coin.Value)
	}
	outputs := make([]*wire.TxOut, 1+w.Rand.IntN(3))
	for i := range outputs {
		outputs[i] = w.anyOwner().Pay(total / chain.Amount(len(outputs)))
	}
	tx := chaingen.Spend(coins, outputs...)
	w.txs[tx.TxHash().String()] = tx
	return tx
}

// rival spends a coin of base that victim also spends, or returns nil if there is none.
func (w *Walk) rival(base *model.Model, victim *wire.MsgTx) *wire.MsgTx {
	for _, in := range victim.TxIn {
		if w.owns(base.Coins[in.PreviousOutPoint]) {
			return w.spend(base, &in.PreviousOutPoint, chain.Amount(100_000+w.Rand.IntN(400_000)))
		}
	}
	return nil
}

// Pay sends a few payments, often chained. It reports whether the node took any.
func (w *Walk) Pay() (done bool) {
	payments := 1 + w.Rand.IntN(4)
	for range payments {
		fee := chain.Amount(1000 + w.Rand.IntN(5000))
		tx := w.spend(w.Model, nil, fee)
		if err := w.node.Send(w.t.Context(), tx); err == nil {
			done = true
			w.Refresh()
		}
	}
	return done
}

// Replace outbids a transaction in the mempool. It reports whether the node agreed.
func (w *Walk) Replace() bool {
	if len(w.Mempool) == 0 {
		return false
	}
	defer w.Refresh()
	victim := w.Mempool[w.Rand.IntN(len(w.Mempool))]
	tx := w.rival(Model(w.t, w.Blocks), victim)
	if tx == nil {
		return false
	}
	return w.node.Send(w.t.Context(), tx) == nil
}

// pick fills a block on top of blocks with some candidates, in a new order, and
// now and then with a rival of one, or a payment that no mempool has seen.
func (w *Walk) pick(blocks []*wire.MsgBlock, candidates []*wire.MsgTx) (txs []*wire.MsgTx) {
	base := Model(w.t, blocks)
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(*wire.MsgTx) bool { return w.Rand.IntN(4) == 0 })
	if len(candidates) > 0 && w.Rand.IntN(3) == 0 {
		tx := w.rival(base, candidates[0])
		if tx != nil {
			candidates[0] = tx
		}
	}
	if w.Rand.IntN(3) == 0 {
		candidates = append(candidates, w.spend(base, nil, 1000))
	}
	w.Rand.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
	coins := maps.Clone(base.Coins)
	for _, tx := range slices.Repeat(candidates, 3) {
		if slices.ContainsFunc(tx.TxIn, func(in *wire.TxIn) bool { return coins[in.PreviousOutPoint].TxOut == nil }) {
			continue
		}
		for _, in := range tx.TxIn {
			delete(coins, in.PreviousOutPoint)
		}
		for i, out := range tx.TxOut {
			coins[wire.OutPoint{Hash: tx.TxHash(), Index: uint32(i)}] = model.Coin{TxOut: out}
		}
		txs = append(txs, tx)
	}
	return txs
}

// Mine adds a block.
func (w *Walk) Mine() bool {
	w.extend(w.Blocks, w.pick(w.Blocks, w.Mempool))
	w.Refresh()
	return true
}

// Reorg replaces up to depth blocks with a longer branch. It reports whether there were any to replace.
func (w *Walk) Reorg(depth int) bool {
	fork := max(w.Height()-depth, walkFloor)
	candidates := slices.Clone(w.Mempool)
	for _, block := range w.Blocks[fork+1:] {
		candidates = append(candidates, block.Transactions[1:]...)
	}
	replaced := w.Height() > fork
	blocks := w.Blocks[:fork+1]
	for len(blocks) <= len(w.Blocks) {
		blocks = w.extend(blocks, w.pick(blocks, candidates))
	}
	w.Refresh()
	return replaced
}
