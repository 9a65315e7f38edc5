// Package lookup reports on whatever somebody has pasted: addresses, a wallet, a transaction or a block.
package lookup

import (
	"context"
	"errors"
	"fmt"

	"electrod/fetch"
	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/internal/pasted"
	"electrod/internal/report"
	"electrod/internal/size"
	"electrod/query"
)

// The gap limit is how many unused addresses in a row end the scan of a branch.
const (
	DefaultGap = 20
	MaxGap     = 10_000
)

// Request asks about whatever somebody has pasted.
type Request struct {
	Text    string
	Network *chain.Network
	Gap     int    // 0 is DefaultGap
	Stamp   string // of an earlier report
}

// Run gives a report, whose memory stays reserved.
func Run(ctx context.Context, v query.View, l Request) (*report.Report, error) {
	v = v.For(caller.LookingUp)
	subject, err := pasted.Parse(l.Text, l.Network)
	if err != nil {
		return nil, query.Errorf(query.Invalid, "%v", err)
	}
	if l.Gap < 0 || l.Gap > MaxGap {
		return nil, query.Errorf(query.Invalid, "the gap limit must be from 1 to %d", MaxGap)
	}
	r := &report.Report{Kind: report.Scripts, Tip: v.Tip().Height}
	if subject.Height != nil {
		return r, reportBlock(v, r, *subject.Height)
	}
	alone := len(subject.Hashes) == 1 && len(subject.Scripts)+len(subject.Branches) == 0
	for _, hash := range subject.Hashes {
		height, notBlock := v.BlockHeight(hash)
		_, notTx := v.Position(hash)
		switch {
		case errors.Is(notBlock, query.ErrBlockNotFound) && errors.Is(notTx, query.ErrTxNotFound):
		case notBlock != nil && notTx != nil:
			return nil, errors.Join(query.Ignoring(notBlock, query.ErrBlockNotFound), query.Ignoring(notTx, query.ErrTxNotFound))
		case !alone:
			return nil, query.Errorf(query.Invalid, "a transaction or a block must be asked for alone")
		case notBlock == nil:
			return r, reportBlock(v, r, height)
		default:
			return r, reportTx(ctx, v, r, hash, l.Network)
		}
	}
	if len(subject.Branches) > 0 {
		r.Kind = report.Wallet
	}
	r.Holdings, err = holdings(ctx, v, subject, l)
	if err == nil && alone && r.Used == 0 { // a balance of zero would mislead somebody who means a txid
		return nil, query.Errorf(query.NotFound, "no transaction or block has that hash, and no script that has been used")
	}
	return r, err
}

// itemCost is the memory of a report's coin, entry or txid, with its share of the reply.
const itemCost size.Bytes = 700

func reportBlock(v query.View, r *report.Report, height chain.Height) error {
	if height > v.Tip().Height {
		return query.Errorf(query.NotFound, "there is no block %d; the last is %d", height, v.Tip().Height)
	}
	header, err := v.Header(height)
	if err != nil {
		return err
	}
	ids, err := v.BlockTxIDs(height)
	if err != nil {
		return err
	}
	r.Kind = report.Block
	r.Block = &report.Summary{Hash: header.Hash(), Height: height, Time: header.UnixTime(), TxIDs: ids}
	return v.Meter().Reserve(itemCost * size.Bytes(len(ids)))
}

func reportTx(ctx context.Context, v query.View, r *report.Report, id chain.TxID, network *chain.Network) error {
	found, err := v.Txs().Get(ctx, id)
	if err != nil {
		return err
	}
	if err := v.Meter().Reserve(itemCost * size.Bytes(len(found.Inputs)+len(found.Outputs))); err != nil {
		return err
	}
	detailed := []query.DetailedTx{{Tx: found}}
	err = v.Txs().FillPrevouts(ctx, detailed)
	if err != nil && !fetch.IsOutOfReach(err) {
		return err
	}
	spendsKnown := err == nil
	tx := detailed[0]
	described := &report.Tx{TxID: id, VSize: tx.VSize(), Inputs: []report.Part{}}
	part := func(out chain.Output) report.Part {
		return report.Part{Address: network.Address(out.Script), Value: &out.Value}
	}
	for i, prevout := range tx.Prevouts {
		var input report.Part
		if spendsKnown {
			input = part(prevout)
		}
		input.Spends = fmt.Sprintf("%s:%d", tx.Inputs[i].TxID, tx.Inputs[i].Index)
		described.Inputs = append(described.Inputs, input)
	}
	for _, out := range tx.Outputs {
		described.Outputs = append(described.Outputs, part(out))
	}
	if spendsKnown {
		described.Fee = new(tx.Fee())
	}
	r.Kind = report.Transaction
	r.Transaction = described
	if tx.Position == nil {
		return nil
	}
	header, err := v.Header(tx.Position.Height)
	described.Height = tx.Position.Height
	described.Time = header.UnixTime()
	return err
}
