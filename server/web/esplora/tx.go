package esplora

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"net/http"

	"electrod/electrum"
	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/node"
)

func (r *request) tx() (any, error) {
	id, err := hashIn[chain.TxID](r, "txid")
	if err != nil {
		return nil, err
	}
	txs, err := r.detail([]chain.TxID{id})
	if err != nil {
		return nil, err
	}
	return txs[0], nil
}

func (r *request) placeInPath() (tx electrum.PlacedTx, err error) {
	id, err := hashIn[chain.TxID](r, "txid")
	if err == nil {
		tx.Place, err = r.place(id)
	}
	return tx, err
}

// txStatus calls an unknown transaction unconfirmed, as Esplora does and BDK expects.
func (r *request) txStatus() (any, error) {
	tx, err := r.placeInPath()
	if err != nil && !errors.Is(err, errNoTx) {
		return nil, err
	}
	return r.statusOf(tx)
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
	tx, err := r.placeInPath()
	if err != nil {
		return nil, err
	} else if tx.Place == nil {
		return nil, refuse(http.StatusNotFound, "Transaction not found or is unconfirmed")
	}
	branch, err := r.MerkleBranch(r.view.Chain, *tx.Place)
	return map[string]any{"block_height": tx.Place.Height, "merkle": branch, "pos": tx.Place.Pos}, err
}

func (r *request) broadcast() (any, error) {
	length := size.Bytes(r.http.ContentLength)
	if length < 0 {
		length = r.MaxBody
	}
	if length > r.MaxBody || !r.meter.Reserve(2*length) {
		return nil, refuse(http.StatusRequestEntityTooLarge, "request too large (over %s)", r.MaxBody)
	}
	r.meter.BeforeWait()
	body, err := io.ReadAll(io.LimitReader(r.http.Body, int64(length)))
	raw, hexErr := hex.AppendDecode(nil, bytes.TrimSpace(body))
	tx, txErr := chain.ParseTx(raw)
	if err != nil || hexErr != nil || txErr != nil {
		return nil, refuse(http.StatusBadRequest, "the body must be a transaction in hexadecimal")
	}
	err = r.Backend.Broadcast(r.ctx, tx)
	if reason, refused := node.Rejection(err); refused {
		return nil, refuse(http.StatusBadRequest, "sendrawtransaction RPC error: %s", reason)
	}
	return text(tx.ID.String()), err
}
