package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"electrod/internal/chain"
	"electrod/internal/report"
)

func printCSV(out, notes io.Writer, r *report.Report) error {
	if r.Holdings == nil {
		return errors.New("only addresses and wallets have a history to print as CSV")
	}
	for _, note := range r.Notes {
		_, _ = fmt.Fprintln(notes, note)
	}
	return r.WriteCSV(out)
}

func printReport(out io.Writer, r *report.Report) error {
	t := newTable(out)
	switch {
	case r.Block != nil:
		b := r.Block
		t.row("Block\t%d\nHash\t%s\nTime\t%s UTC\nTransactions\t%d", b.Height, b.Hash, report.Date(b.Time), len(b.TxIDs))
	case r.Transaction != nil:
		printTx(t, r.Transaction)
	case r.Holdings != nil:
		printHoldings(t, r)
	}
	return t.Flush()
}

func inBTC(amount *chain.Amount) string {
	if amount == nil {
		return "unknown"
	}
	return report.BTC(amount) + " BTC"
}

func minedAt(height chain.Height) string {
	if height == 0 {
		return "unconfirmed"
	}
	return fmt.Sprint("block ", height)
}

func printTx(t table, tx *report.Tx) {
	t.row("Transaction\t%s\nStatus\t%s %s", tx.TxID, minedAt(tx.Height), report.Date(tx.Time))
	t.row("Size\t%d vB\nFee\t%s\n\nInputs: %d", tx.VSize, inBTC(tx.Fee), len(tx.Inputs))
	for _, in := range tx.Inputs {
		t.row("  %s\t%s", cmp.Or(in.Address, in.Spends), inBTC(in.Value))
	}
	t.row("\nOutputs: %d", len(tx.Outputs))
	for _, out := range tx.Outputs {
		t.row("  %s\t%s", cmp.Or(out.Address, "no address"), inBTC(out.Value))
	}
}

func printHoldings(t table, r *report.Report) {
	t.row("Confirmed\t%s\nUnconfirmed\t%s", inBTC(&r.Balance.Confirmed), inBTC(&r.Balance.Unconfirmed))
	if r.Kind == report.Wallet {
		t.row("Used addresses\t%d", r.Used)
	}
	for _, address := range r.Next {
		t.row("Next address\t%s", address)
	}
	for _, note := range r.Notes {
		t.row("Note\t%s", note)
	}
	t.row("\nCoins: %d", len(r.Coins))
	for _, coin := range r.Coins {
		t.row("  %s\t%s:%d\t%s\t%s", minedAt(coin.Height), coin.TxID, coin.Index, inBTC(&coin.Value), coin.Address)
	}
	t.row("\nTransactions: %d", len(r.History))
	for _, e := range r.History {
		t.row("  %s\t%s\t%s\t%s", minedAt(e.Height), e.TxID, report.Date(e.Time), inBTC(e.Amount))
	}
}
