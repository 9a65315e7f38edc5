package main

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/bench/internal/shard"
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store"
)

const (
	usedAddresses     = 3000
	unusedAddresses   = 1000
	entriesPerAddress = 4
	deepEntries       = 20_000
)

// knownScript is one whose ID comes from a real script hash.
type knownScript struct {
	id      shortid.ScriptID
	entries []entry
}

// planWallet chooses the addresses that the benchmark asks about. Their transactions are spread evenly over the chain.
func (w *writer) planWallet() error {
	m := &w.manifest
	nums := w.distinctNums(usedAddresses * entriesPerAddress)
	for history := range slices.Chunk(nums, entriesPerAddress) {
		script := shard.NewScript(w.key, w.random)
		for _, num := range history {
			if err := w.makeReal(num, script); err != nil {
				return err
			}
		}
		m.Wallet = append(m.Wallet, w.addKnown(script, history))
	}
	for range unusedAddresses {
		script := shard.NewScript(w.key, w.random)
		m.Wallet = append(m.Wallet, shard.Address{Script: chain.HashScript(script)})
	}
	w.random.Shuffle(len(m.Wallet), reflect.Swapper(m.Wallet))
	m.Deep = w.addKnown(shard.NewScript(w.key, w.random), w.distinctNums(deepEntries))
	slices.SortFunc(w.known, func(a, b knownScript) int { return bytes.Compare(a.id[:], b.id[:]) })
	return nil
}

func (w *writer) distinctNums(count int) []chain.TxNum {
	var nums []chain.TxNum
	taken := map[chain.TxNum]bool{}
	for len(nums) < count {
		num := w.numBetween(1, w.txs)
		if !taken[num] {
			taken[num] = true
			nums = append(nums, num)
		}
	}
	return nums
}

// makeReal gives a transaction bytes, for the node to serve.
func (w *writer) makeReal(num chain.TxNum, script []byte) error {
	tx := wire.NewMsgTx(2)
	signature := wire.TxWitness{make([]byte, 400)}
	tx.AddTxIn(wire.NewTxIn(&wire.OutPoint{Index: uint32(num)}, nil, signature))
	tx.AddTxOut(wire.NewTxOut(10_000, script))
	var raw bytes.Buffer
	if err := tx.Serialize(&raw); err != nil {
		return err
	}
	w.realTxs[num] = &chain.Tx{ID: chain.TxID(tx.TxHash()), Raw: raw.Bytes()}
	w.manifest.WalletTxs = append(w.manifest.WalletTxs, raw.Bytes())
	return nil
}

// addKnown has a script funded and spent in turn.
func (w *writer) addKnown(script []byte, nums []chain.TxNum) shard.Address {
	address := shard.Address{Script: chain.HashScript(script)}
	known := knownScript{id: w.key.Script(address.Script)}
	roles := []store.Role{store.Funds, store.Spends}
	slices.Sort(nums)
	for i, num := range nums {
		known.entries = append(known.entries, newEntry(num, roles[i%2]))
		address.History = append(address.History, w.txid(num))
	}
	w.known = append(w.known, known)
	return address
}
