// Package report is what electrod says about something that was looked up, to the dashboard and to `electrod query`.
package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"time"

	"electrod/internal/chain"
)

// Kind is what was looked up.
type Kind string

// The kinds.
const (
	Scripts     Kind = "scripts" // addresses or script hashes
	Wallet      Kind = "wallet"
	Transaction Kind = "transaction"
	Block       Kind = "block"
)

// Report has the parts that belong to its Kind. Amounts are in satoshis, and a height of 0 is the mempool.
type Report struct {
	Kind Kind         `json:"kind"`
	Tip  chain.Height `json:"tip"`

	*Holdings
	Transaction *Tx      `json:"transaction,omitempty"`
	Block       *Summary `json:"block,omitempty"`
}

// Holdings are those of some scripts together.
type Holdings struct {
	// Stamp changes whenever the rest does. If the asker has given the same one, the lists are left out.
	Stamp     string   `json:"stamp"`
	Unchanged bool     `json:"unchanged,omitempty"`
	Names     []string `json:"names,omitempty"` // of the addresses and script hashes that were asked for
	Balance   Balance  `json:"balance"`
	Used      int      `json:"used_addresses"`
	Next      []string `json:"next_addresses,omitempty"` // the first after the last used, of each kind that is in use
	Coins     []Coin   `json:"coins"`
	History   []Entry  `json:"history"` // oldest first
	Notes     []string `json:"notes,omitempty"`
}

// Balance is what the chain holds, and what the mempool adds or takes.
type Balance struct {
	Confirmed   chain.Amount `json:"confirmed"`
	Unconfirmed chain.Amount `json:"unconfirmed"`
}

// Coin is an unspent output.
type Coin struct {
	TxID    chain.TxID     `json:"txid"`
	Index   chain.OutIndex `json:"vout"`
	Value   chain.Amount   `json:"value"`
	Height  chain.Height   `json:"height"`
	Address string         `json:"address,omitempty"`
}

// Entry is a transaction of a history. Its amount and the balance after it are nil if they are not known.
type Entry struct {
	TxID    chain.TxID    `json:"txid"`
	Height  chain.Height  `json:"height"`
	Time    int64         `json:"time,omitempty"` // of its block
	Amount  *chain.Amount `json:"amount"`
	Balance *chain.Amount `json:"balance"`
}

// Tx describes a transaction.
type Tx struct {
	TxID    chain.TxID    `json:"txid"`
	Height  chain.Height  `json:"height"`
	Time    int64         `json:"time,omitempty"`
	VSize   int           `json:"vsize"`
	Fee     *chain.Amount `json:"fee"` // nil if what it spends is pruned
	Inputs  []Part        `json:"inputs"`
	Outputs []Part        `json:"outputs"`
}

// Part is an input or an output.
type Part struct {
	Spends  string        `json:"spends,omitempty"` // an input's txid:vout
	Address string        `json:"address,omitempty"`
	Value   *chain.Amount `json:"value"`
}

// Summary describes a block.
type Summary struct {
	Hash   chain.BlockHash `json:"hash"`
	Height chain.Height    `json:"height"`
	Time   int64           `json:"time"`
	TxIDs  []chain.TxID    `json:"txids"`
}

// BTC gives an amount exactly, or "" for nil.
func BTC(amount *chain.Amount) string {
	if amount == nil {
		return ""
	}
	sign, satoshis := "", *amount
	if satoshis < 0 {
		sign, satoshis = "-", -satoshis
	}
	return fmt.Sprintf("%s%d.%08d", sign, satoshis/1e8, satoshis%1e8)
}

// Date gives a block's time in UTC, or "" for none.
func Date(unix int64) string {
	if unix == 0 {
		return ""
	}
	return time.Unix(unix, 0).UTC().Format(time.DateTime)
}

// WriteCSV writes a history. No cell holds anything that a client has sent.
func (h *Holdings) WriteCSV(out io.Writer) error {
	table := csv.NewWriter(out)
	_ = table.Write([]string{"date_utc", "height", "txid", "amount_btc", "balance_btc"}) // Error reports any failure
	for _, e := range h.History {
		_ = table.Write([]string{Date(e.Time), fmt.Sprint(e.Height), e.TxID.String(), BTC(e.Amount), BTC(e.Balance)})
	}
	table.Flush()
	return table.Error()
}
