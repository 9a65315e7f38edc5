package esplora

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"net/http"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/query"
)

// txInPath fetches the transaction that the path names.
func (r *request) txInPath() (query.Tx, error) {
	id, err := hashInPath[chain.TxID](r, "txid")
	if err != nil {
		return query.Tx{}, err
	}
	return r.view.Tx(r.ctx, id)
}

// positionInPath finds it without fetching it, and gives nil if it is unconfirmed.
func (r *request) positionInPath() (*query.TxPosition, error) {
	id, err := hashInPath[chain.TxID](r, "txid")
	if err != nil {
		return nil, err
	}
	return r.view.Position(id)
}

func (r *request) tx() (any, error) {
	id, err := hashInPath[chain.TxID](r, "txid")
	if err != nil {
		return nil, err
	}
	txs, err := r.formatTxs([]chain.TxID{id})
	if err != nil {
		return nil, err
	}
	return txs[0], nil
}

// txStatus calls an unknown transaction unconfirmed, as Esplora does and BDK expects.
func (r *request) txStatus() (any, error) {
	position, err := r.positionInPath()
	if err != nil && !errors.Is(err, query.ErrTxNotFound) {
		return nil, err
	}
	return r.statusOf(position)
}

func (r *request) txRaw() (any, error) {
	tx, err := r.txInPath()
	if err != nil {
		return nil, err
	}
	return tx.Raw, nil
}

func (r *request) txHex() (any, error) {
	tx, err := r.txInPath()
	if err != nil {
		return nil, err
	}
	return text(hex.EncodeToString(tx.Raw)), nil
}

func (r *request) merkleProof() (any, error) {
	position, err := r.positionInPath()
	if err != nil {
		return nil, err
	}
	if position == nil {
		return nil, refuse(http.StatusNotFound, "Transaction not found or is unconfirmed")
	}
	branch, err := r.view.MerkleBranch(*position)
	return map[string]any{"block_height": position.Height, "merkle": branch, "pos": position.Pos}, err
}

func (r *request) outspend() (any, error) {
	index, err := numberInPath[chain.OutIndex](r, "vout")
	if err != nil {
		return nil, err
	}
	tx, err := r.txInPath()
	if err != nil {
		return nil, err
	}
	spender, err := r.view.Spender(r.ctx, tx, index)
	if err != nil {
		return nil, err
	}
	return r.formatSpender(spender)
}

func (r *request) outspends() (any, error) {
	tx, err := r.txInPath()
	if err != nil {
		return nil, err
	}
	spenders, err := r.view.Spenders(r.ctx, tx)
	if err != nil {
		return nil, err
	}
	return formatEach(r, spenders, r.formatSpender)
}

func (r *request) broadcast() (any, error) {
	tx, err := r.txInBody()
	if err != nil {
		return nil, err
	}
	return text(tx.ID.String()), r.view.Broadcast(r.ctx, tx)
}

func (r *request) txInBody() (*chain.Tx, error) {
	length := size.Bytes(r.http.ContentLength)
	if length < 0 {
		length = r.MaxBody
	}
	if length > r.MaxBody || !r.meter.Reserve(2*length) {
		return nil, refuse(http.StatusRequestEntityTooLarge, "request too large (over %s)", r.MaxBody)
	}
	r.meter.BeforeWait()
	body, readErr := io.ReadAll(io.LimitReader(r.http.Body, int64(length)))
	raw, hexErr := hex.AppendDecode(nil, bytes.TrimSpace(body))
	tx, parseErr := chain.ParseTx(raw)
	if readErr != nil || hexErr != nil || parseErr != nil {
		return nil, refuse(http.StatusBadRequest, "the body must be a transaction in hexadecimal")
	}
	return tx, nil
}
