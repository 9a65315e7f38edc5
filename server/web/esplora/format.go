package esplora

import (
	"bytes"
	"encoding/hex"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/query"
)

// formatEach formats a list, which may be long.
func formatEach[T, JSON any](r *request, items []T, format func(T) (JSON, error)) *body {
	reply := r.newBody(jsonText)
	reply.list(len(items), func(i int) {
		one, err := format(items[i])
		reply.fail(err)
		reply.json(one)
	})
	return reply
}

type statusJSON struct {
	Confirmed bool             `json:"confirmed"`
	Height    *chain.Height    `json:"block_height,omitempty"`
	Hash      *chain.BlockHash `json:"block_hash,omitempty"`
	Time      int64            `json:"block_time,omitempty"`
}

func (r *request) confirmedAt(height chain.Height) (statusJSON, error) {
	header, err := r.view.Header(height)
	return statusJSON{true, &height, new(header.Hash()), header.UnixTime()}, err
}

func (r *request) statusOf(position *query.TxPosition) (statusJSON, error) {
	if position == nil {
		return statusJSON{}, nil
	}
	return r.confirmedAt(position.Height)
}

type outputJSON struct {
	Script  string       `json:"scriptpubkey"`
	Asm     string       `json:"scriptpubkey_asm"`
	Type    string       `json:"scriptpubkey_type"`
	Address string       `json:"scriptpubkey_address,omitempty"`
	Value   chain.Amount `json:"value"`
}

func (a *API) formatOutput(out chain.Output) *outputJSON {
	return &outputJSON{
		Script:  hex.EncodeToString(out.Script),
		Asm:     asm(out.Script),
		Type:    scriptType(out.Script),
		Address: a.Network.Address(out.Script),
		Value:   out.Value,
	}
}

// inputJSON is followed by any witness.
type inputJSON struct {
	TxID       chain.TxID     `json:"txid"`
	Vout       chain.OutIndex `json:"vout"`
	Prevout    *outputJSON    `json:"prevout"`
	Script     string         `json:"scriptsig"`
	Asm        string         `json:"scriptsig_asm"`
	IsCoinbase bool           `json:"is_coinbase"`
	Sequence   uint32         `json:"sequence"`
	RedeemAsm  string         `json:"inner_redeemscript_asm,omitempty"`
	WitnessAsm string         `json:"inner_witnessscript_asm,omitempty"`
}

// txJSON is followed by vin and vout.
type txJSON struct {
	TxID     chain.TxID   `json:"txid"`
	Version  uint32       `json:"version"`
	LockTime uint32       `json:"locktime"`
	Size     int          `json:"size"`
	Weight   int          `json:"weight"`
	Fee      chain.Amount `json:"fee"`
	Status   statusJSON   `json:"status"`
}

// writeTx can use btcd's decoder safely, since the node has accepted the bytes.
func (r *request) writeTx(reply *body, tx query.DetailedTx) error {
	cost := 2 * query.Footprint(tx.Tx.Tx) // of btcd's copy, and the longest script spelt out
	if err := r.meter.Reserve(cost); err != nil {
		return err
	}
	defer r.meter.Release(cost)
	var full wire.MsgTx
	if err := full.Deserialize(bytes.NewReader(tx.Raw)); err != nil {
		return err
	}
	status, err := r.statusOf(tx.Position)
	if err != nil {
		return err
	}
	reply.open(txJSON{
		TxID:     tx.ID,
		Version:  uint32(full.Version),
		LockTime: full.LockTime,
		Size:     len(tx.Raw),
		Weight:   tx.Weight(),
		Fee:      tx.Fee(),
		Status:   status,
	})
	reply.text(`,"vin":`)
	reply.list(len(full.TxIn), func(i int) { r.writeInput(reply, tx, i, full.TxIn[i]) })
	reply.text(`,"vout":`)
	reply.list(len(tx.Outputs), func(i int) { reply.json(r.formatOutput(tx.Outputs[i])) })
	reply.text("}")
	return nil
}

func (r *request) writeInput(reply *body, tx query.DetailedTx, i int, in *wire.TxIn) {
	formatted := inputJSON{
		TxID:       tx.Inputs[i].TxID,
		Vout:       tx.Inputs[i].Index,
		Script:     hex.EncodeToString(in.SignatureScript),
		Asm:        asm(in.SignatureScript),
		IsCoinbase: tx.IsCoinbase(),
		Sequence:   in.Sequence,
	}
	if !tx.IsCoinbase() {
		formatted.Prevout = r.formatOutput(tx.Prevouts[i])
		redeem, witness := innerScripts(in, tx.Prevouts[i].Script)
		formatted.RedeemAsm = asm(redeem)
		formatted.WitnessAsm = asm(witness)
	}
	reply.open(formatted)
	if len(in.Witness) > 0 {
		reply.text(`,"witness":`)
		reply.list(len(in.Witness), func(j int) {
			reply.text(`"`)
			reply.hex(in.Witness[j])
			reply.text(`"`)
		})
	}
	reply.text("}")
}

type spendJSON struct {
	Spent  bool        `json:"spent"`
	TxID   *chain.TxID `json:"txid,omitempty"`
	Vin    *int        `json:"vin,omitempty"`
	Status *statusJSON `json:"status,omitempty"`
}

func (r *request) formatSpender(spender *query.Spender) (spendJSON, error) {
	if spender == nil {
		return spendJSON{}, nil
	}
	status, err := r.statusOf(spender.Position)
	return spendJSON{true, &spender.TxID, &spender.Input, &status}, err
}

type utxoJSON struct {
	TxID   chain.TxID     `json:"txid"`
	Vout   chain.OutIndex `json:"vout"`
	Status statusJSON     `json:"status"`
	Value  chain.Amount   `json:"value"`
}

func (r *request) formatCoin(coin query.Coin) (utxo utxoJSON, err error) {
	utxo = utxoJSON{TxID: coin.TxID, Vout: coin.Index, Value: coin.Value}
	if coin.Height > 0 {
		utxo.Status, err = r.confirmedAt(coin.Height)
	}
	return utxo, err
}

type totalsJSON struct {
	TxCount     int          `json:"tx_count"`
	FundedCount int          `json:"funded_txo_count"`
	FundedSum   chain.Amount `json:"funded_txo_sum"`
	SpentCount  int          `json:"spent_txo_count"`
	SpentSum    chain.Amount `json:"spent_txo_sum"`
}

func formatTotals(t query.Totals) totalsJSON {
	return totalsJSON{t.Txs, t.Funded.Count, t.Funded.Sum, t.Spent.Count, t.Spent.Sum}
}
