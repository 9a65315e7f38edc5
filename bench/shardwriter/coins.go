package main

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"

	"electrod/bench/internal/shard"
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store"
)

// spendableEvery puts enough coins in the manifest for a full mempool, or a year of blocks.
const spendableEvery = 4

// addCoin takes the transaction's next output whose ID is in the shard. That makes
// indexes 5 bits longer than mainnet's, as numbers are 5 bits shorter.
func (w *writer) addCoin(script shortid.ScriptID, num chain.TxNum) {
	out := chain.OutPoint{TxID: w.txid(num)}
	for {
		out.Index = chain.OutIndex(w.outputs[num])
		w.outputs[num]++
		if shard.Holds(w.key.CoinWords(&out.TxID, out.Index)) {
			break
		}
	}
	value := chain.Amount(w.span(9, 25)) // from dust to a third of a bitcoin
	w.coins = append(w.coins, store.Coin{ID: w.key.Coin(out), Script: script, Num: num, Index: out.Index, Value: value})
	if len(w.coins)%spendableEvery == 0 {
		w.manifest.Spendable = append(w.manifest.Spendable, shard.Coin{OutPoint: out, Value: value})
	}
}

func byPlace(a, b store.Coin) int {
	return cmp.Or(cmp.Compare(a.Num, b.Num), cmp.Compare(a.Index, b.Index))
}

// writeCoins merges both kinds of row into the one order that the loader takes.
func (w *writer) writeCoins() error {
	m := &w.manifest
	m.Coins = len(w.coins)
	w.random.Shuffle(len(m.Spendable), reflect.Swapper(m.Spendable))

	byScript := w.coins
	byOutpoint := slices.Clone(w.coins)
	slices.SortFunc(byOutpoint, func(a, b store.Coin) int { return bytes.Compare(a.ID[:], b.ID[:]) })
	outpointIsNext := func() bool {
		if len(byOutpoint) == 0 || len(byScript) == 0 {
			return len(byOutpoint) > 0
		}
		return bytes.Compare(byOutpoint[0].ID[:], byScript[0].Script[:]) < 0
	}
	loader := w.store.LoadCoins()
	defer loader.Discard()
	for range 2 * m.Coins {
		var err error
		if outpointIsNext() {
			err = loader.AddByOutpoint(&byOutpoint[0])
			byOutpoint = byOutpoint[1:]
		} else {
			err = loader.AddByScript(&byScript[0])
			byScript = byScript[1:]
		}
		if err != nil {
			return err
		}
	}
	return loader.Ingest()
}
