package esplora

import (
	"bytes"
	"encoding/hex"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/query"
)

// formatEach formats a list, which may be long. An empty one is [] and not null.
func formatEach[T, JSON any](r *request, items []T, format func(T) (JSON, error)) ([]JSON, error) {
	formatted := make([]JSON, 0, len(items))
	for _, item := range items {
		if err := r.meter.Yield(); err != nil {
			return nil, err
		}
		one, err := format(item)
		if err != nil {
			return nil, err
		}
		formatted = append(formatted, one)
	}
	return formatted, nil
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

type inputJSON struct {
	TxID       chain.TxID     `json:"txid"`
	Vout       chain.OutIndex `json:"vout"`
	Prevout    *outputJSON    `json:"prevout"`
	Script     string         `json:"scriptsig"`
	Asm        string         `json:"scriptsig_asm"`
	Witness    []string       `json:"witness,omitempty"`
	IsCoinbase bool           `json:"is_coinbase"`
	Sequence   uint32         `json:"sequence"`
}

type txJSON struct {
	TxID     chain.TxID    `json:"txid"`
	Version  int32         `json:"version"`
	LockTime uint32        `json:"locktime"`
	Vin      []*inputJSON  `json:"vin"`
	Vout     []*outputJSON `json:"vout"`
	Size     int           `json:"size"`
	Weight   int           `json:"weight"`
	Fee      chain.Amount  `json:"fee"`
	Status   statusJSON    `json:"status"`
}

func (r *request) formatTxs(ids []chain.TxID) ([]*txJSON, error) {
	txs, err := r.view.DetailedTxs(r.ctx, ids)
	if err != nil {
		return nil, err
	}
	return formatEach(r, txs, r.formatTx)
}

// formatTx can use btcd's decoder safely, since the node has accepted the bytes.
func (r *request) formatTx(tx query.DetailedTx) (*txJSON, error) {
	var full wire.MsgTx
	if err := full.Deserialize(bytes.NewReader(tx.Raw)); err != nil {
		return nil, err
	}
	status, err := r.statusOf(tx.Position)
	if err != nil {
		return nil, err
	}
	formatted := &txJSON{
		TxID:     tx.ID,
		Version:  full.Version,
		LockTime: full.LockTime,
		Size:     len(tx.Raw),
		Weight:   tx.Weight(),
		Fee:      tx.Fee(),
		Status:   status,
	}
	for i, in := range full.TxIn {
		formatted.Vin = append(formatted.Vin, &inputJSON{
			TxID:       tx.Inputs[i].TxID,
			Vout:       tx.Inputs[i].Index,
			Script:     hex.EncodeToString(in.SignatureScript),
			Asm:        asm(in.SignatureScript),
			Witness:    in.Witness.ToHexStrings(),
			IsCoinbase: tx.IsCoinbase(),
			Sequence:   in.Sequence,
		})
	}
	for i, prevout := range tx.Prevouts {
		formatted.Vin[i].Prevout = r.formatOutput(prevout)
	}
	for _, out := range tx.Outputs {
		formatted.Vout = append(formatted.Vout, r.formatOutput(out))
	}
	return formatted, nil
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

func (r *request) formatCoins(coins []query.Coin) ([]utxoJSON, error) {
	return formatEach(r, coins, func(coin query.Coin) (utxo utxoJSON, err error) {
		utxo = utxoJSON{TxID: coin.TxID, Vout: coin.Index, Value: coin.Value}
		if coin.Height > 0 {
			utxo.Status, err = r.confirmedAt(coin.Height)
		}
		return utxo, err
	})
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
