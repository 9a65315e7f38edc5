// Package model works out, in the plainest way, what an Electrum server must
// answer about a chain. It shares no code with electrod, whose tests it judges.
package model

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

// HistoryItem is an entry of get_history.
type HistoryItem struct {
	Height int    `json:"height"`
	TxHash string `json:"tx_hash"`
	Fee    *int64 `json:"fee,omitempty"`
}

// Unspent is an entry of listunspent.
type Unspent struct {
	Height int    `json:"height"`
	TxHash string `json:"tx_hash"`
	TxPos  uint32 `json:"tx_pos"`
	Value  int64  `json:"value"`
}

// Balance is the result of get_balance.
type Balance struct {
	Confirmed   int64 `json:"confirmed"`
	Unconfirmed int64 `json:"unconfirmed"`
}

// Answers are everything that can be asked about a script.
type Answers struct {
	History []HistoryItem
	Status  string // empty for null
	Balance Balance
	Unspent []Unspent
}

// Coin is an unspent output.
type Coin struct {
	*wire.TxOut
	Height   int // 0 in the mempool
	Coinbase bool
	order    int
}

// Model is a chain and its mempool.
type Model struct {
	Blocks  []*wire.MsgBlock // from genesis
	Mempool []*wire.MsgTx    // parents first
	Coins   map[wire.OutPoint]Coin

	answers map[string]*Answers
	listed  map[string]bool // script hash + txid
	outputs int
}

// ScriptHash is the protocol's name for a script.
func ScriptHash(script []byte) string { return chainhash.Hash(sha256.Sum256(script)).String() }

// New fails if a transaction spends a coin that does not exist, or is both mined and in the mempool.
func New(blocks []*wire.MsgBlock, mempool []*wire.MsgTx) (*Model, error) {
	m := &Model{
		Blocks:  blocks,
		Coins:   map[wire.OutPoint]Coin{},
		answers: map[string]*Answers{},
		listed:  map[string]bool{},
	}
	m.of(blocks[0].Transactions[0].TxOut[0].PkScript) // asked about, though never indexed
	for height, block := range blocks[1:] {
		for i, tx := range block.Transactions {
			applied := m.apply(tx, height+1, i == 0)
			if !applied {
				return nil, fmt.Errorf("transaction %s in block %d spends a missing coin", tx.TxHash(), height+1)
			}
		}
	}
	for _, coin := range m.Coins {
		m.of(coin.PkScript).Balance.Confirmed += coin.Value
	}
	left := slices.Clone(mempool)
	for len(left) > 0 {
		before := len(left)
		left = slices.DeleteFunc(left, func(tx *wire.MsgTx) bool { return m.apply(tx, 0, false) })
		if len(left) == before {
			return nil, fmt.Errorf("mempool transaction %s spends a coin that is missing or already spent", left[0].TxHash())
		}
	}
	m.finish()
	return m, nil
}

func (m *Model) of(script []byte) *Answers {
	hash := ScriptHash(script)
	if m.answers[hash] == nil {
		m.answers[hash] = &Answers{}
	}
	return m.answers[hash]
}

// apply changes nothing if an input is missing.
func (m *Model) apply(tx *wire.MsgTx, height int, coinbase bool) bool {
	id := tx.TxHash()
	inputs := tx.TxIn
	if coinbase {
		inputs = nil
	}
	if slices.ContainsFunc(inputs, func(in *wire.TxIn) bool { return m.Coins[in.PreviousOutPoint].TxOut == nil }) {
		return false
	}
	item := HistoryItem{Height: height, TxHash: id.String()}
	var fee int64
	var scripts [][]byte
	for _, in := range inputs {
		coin := m.Coins[in.PreviousOutPoint]
		delete(m.Coins, in.PreviousOutPoint)
		scripts = append(scripts, coin.PkScript)
		fee += coin.Value
		if coin.Height == 0 {
			item.Height = -1
		}
	}
	for i, out := range tx.TxOut {
		fee -= out.Value
		m.of(out.PkScript) // asked about, even if it is never indexed
		if unspendable(out.PkScript) {
			continue
		}
		m.outputs++
		m.Coins[wire.OutPoint{Hash: id, Index: uint32(i)}] = Coin{out, height, coinbase, m.outputs}
		scripts = append(scripts, out.PkScript)
	}
	if height == 0 {
		item.Fee = &fee
		m.Mempool = append(m.Mempool, tx)
	}
	for _, script := range scripts {
		key := ScriptHash(script) + item.TxHash
		if !m.listed[key] {
			m.listed[key] = true
			m.of(script).History = append(m.of(script).History, item)
		}
	}
	return true
}

func unspendable(script []byte) bool {
	const opReturn = 0x6a
	return len(script) > 10_000 || (len(script) > 0 && script[0] == opReturn)
}

// OutPoints lists the coins in the order in which they were made.
func (m *Model) OutPoints() []wire.OutPoint {
	byAge := func(a, b wire.OutPoint) int { return m.Coins[a].order - m.Coins[b].order }
	return slices.SortedFunc(maps.Keys(m.Coins), byAge)
}

func (m *Model) finish() {
	for _, out := range m.OutPoints() {
		coin := m.Coins[out]
		a := m.of(coin.PkScript)
		a.Unspent = append(a.Unspent, Unspent{coin.Height, out.Hash.String(), out.Index, coin.Value})
		a.Balance.Unconfirmed += coin.Value
	}
	for _, a := range m.answers {
		a.Balance.Unconfirmed -= a.Balance.Confirmed
		first := slices.IndexFunc(a.History, func(h HistoryItem) bool { return h.Height <= 0 })
		if first >= 0 {
			slices.SortFunc(a.History[first:], func(x, y HistoryItem) int {
				return cmp.Or(y.Height-x.Height, cmp.Compare(x.TxHash, y.TxHash))
			})
		}
		a.Status = Status(a.History)
		a.Normalise()
	}
}

// Status hashes a history as the protocol says.
func Status(history []HistoryItem) string {
	if len(history) == 0 {
		return ""
	}
	var text strings.Builder
	for _, h := range history {
		fmt.Fprintf(&text, "%s:%d:", h.TxHash, h.Height)
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text.String())))
}

// Normalise removes what the protocol leaves open: the order of unconfirmed coins.
func (a *Answers) Normalise() {
	first := slices.IndexFunc(a.Unspent, func(u Unspent) bool { return u.Height == 0 })
	if first >= 0 {
		slices.SortFunc(a.Unspent[first:], func(x, y Unspent) int {
			return cmp.Or(y.Height-x.Height, cmp.Compare(x.TxHash, y.TxHash), cmp.Compare(x.TxPos, y.TxPos))
		})
	}
	a.History = append([]HistoryItem(nil), a.History...) // an empty list becomes nil
	a.Unspent = append([]Unspent(nil), a.Unspent...)
}

// Scripts lists the hash of every script that the chain or the mempool mentions, sorted.
func (m *Model) Scripts() []string { return slices.Sorted(maps.Keys(m.answers)) }

// Answers are empty for an unknown script.
func (m *Model) Answers(scriptHash string) Answers {
	if a, ok := m.answers[scriptHash]; ok {
		return *a
	}
	return Answers{}
}

// Height is the tip's.
func (m *Model) Height() int { return len(m.Blocks) - 1 }

// Tip is the last block's header.
func (m *Model) Tip() *wire.BlockHeader { return &m.Blocks[m.Height()].Header }
