package esplora

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"net/http"

	"github.com/tidwall/gjson"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/query"
	"electrod/server/limits"
)

func (r *request) broadcast() (any, error) {
	upload, err := r.readTxs()
	if err != nil {
		return nil, err
	}
	tx := parseTx(bytes.TrimSpace(upload))
	if tx == nil {
		return nil, refuse(http.StatusBadRequest, "the body must be a transaction in hexadecimal")
	}
	return text(tx.ID.String()), worded("sendrawtransaction", r.view.Relay().Broadcast(r.ctx, tx))
}

var errNotAPackage = refuse(http.StatusBadRequest,
	"the body must be a JSON list of 1 to 25 transactions in hexadecimal")

func (r *request) broadcastPackage() (any, error) {
	upload, err := r.readTxs()
	if err != nil {
		return nil, err
	}
	flat := bytes.Count(upload, []byte("[")) == 1 && !bytes.Contains(upload, []byte("{"))
	if !flat || bytes.Count(upload, []byte(",")) >= query.MaxPackage || !gjson.ValidBytes(upload) {
		return nil, errNotAPackage
	}
	var txs []*chain.Tx
	for _, item := range gjson.ParseBytes(upload).Array() {
		tx := parseTx([]byte(item.Str))
		if tx == nil {
			return nil, errNotAPackage
		}
		txs = append(txs, tx)
	}
	if len(txs) == 0 {
		return nil, errNotAPackage
	}
	result, err := r.view.Relay().BroadcastPackage(r.ctx, txs)
	return result.Verdict, worded("submitpackage", err)
}

// parseTx gives nil for anything else.
func parseTx(digits []byte) *chain.Tx {
	raw, err := hex.AppendDecode(nil, digits)
	if err != nil {
		return nil
	}
	tx, _ := chain.ParseTx(raw)
	return tx
}

// readTxs reads a body of transactions, and reserves the memory for relaying them.
func (r *request) readTxs() ([]byte, error) {
	upload, err := r.readUpload(r.MaxBody)
	if err == nil {
		r.meter.Release(size.Bytes(len(upload))) // its pieces
		err = r.meter.Reserve(query.BroadcastCost(len(upload) / 2))
	}
	if errors.Is(err, size.ErrNeverFits) {
		return nil, refuse(http.StatusRequestEntityTooLarge, "request %v", err)
	}
	return upload, err
}

// readUpload reserves memory as the body comes, whatever length it claims: for its pieces, and for their joining.
func (r *request) readUpload(limit size.Bytes) ([]byte, error) {
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "request too large (over %s)", limit)
	if size.Bytes(r.http.ContentLength) > limit {
		return nil, tooLarge
	}
	var pieces [][]byte
	var length size.Bytes
	for length <= limit {
		if err := r.meter.Reserve(2 * limits.Stride); err != nil {
			return nil, err
		}
		r.meter.BeforeWait()
		r.meter.BeginRead()
		piece, err := io.ReadAll(io.LimitReader(r.http.Body, limits.Stride))
		r.meter.EndRead()
		if err != nil {
			return nil, refuse(http.StatusBadRequest, "the body was cut short")
		}
		if len(piece) == 0 {
			return bytes.Join(pieces, nil), nil
		}
		pieces = append(pieces, piece)
		length += size.Bytes(len(piece))
	}
	return nil, tooLarge
}
