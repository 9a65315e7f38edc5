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
	"electrod/server/limits"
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
	txs, err := r.view.DetailedTxs(r.ctx, []chain.TxID{id})
	if err != nil {
		return nil, err
	}
	reply := r.newBody(jsonText)
	return reply, r.writeTx(reply, txs[0])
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
	reply := r.newBody(plainText)
	reply.hex(tx.Raw)
	return reply, nil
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
	return formatEach(r, spenders, r.formatSpender), nil
}

func (r *request) broadcast() (any, error) {
	tx, err := r.txInBody()
	if err != nil {
		return nil, err
	}
	return text(tx.ID.String()), r.view.Broadcast(r.ctx, tx)
}

var errNotATx = refuse(http.StatusBadRequest, "the body must be a transaction in hexadecimal")

func (r *request) txInBody() (*chain.Tx, error) {
	upload, err := r.readUpload()
	if err == nil {
		r.meter.Release(size.Bytes(len(upload))) // its pieces
		err = r.meter.Reserve(query.BroadcastCost(len(upload) / 2))
	}
	if errors.Is(err, size.ErrNeverFits) {
		return nil, refuse(http.StatusRequestEntityTooLarge, "request %v", err)
	}
	if err != nil {
		return nil, err
	}
	raw, hexErr := hex.AppendDecode(nil, bytes.TrimSpace(upload))
	tx, parseErr := chain.ParseTx(raw)
	if hexErr != nil || parseErr != nil {
		return nil, errNotATx
	}
	return tx, nil
}

// readUpload reserves memory as the body comes, whatever length it claims: for its pieces, and for their joining.
func (r *request) readUpload() ([]byte, error) {
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "request too large (over %s)", r.MaxBody)
	if size.Bytes(r.http.ContentLength) > r.MaxBody {
		return nil, tooLarge
	}
	var pieces [][]byte
	var length size.Bytes
	for length <= r.MaxBody {
		if err := r.meter.Reserve(2 * limits.Stride); err != nil {
			return nil, err
		}
		r.meter.BeforeWait()
		r.meter.BeginRead()
		piece, err := io.ReadAll(io.LimitReader(r.http.Body, limits.Stride))
		r.meter.EndRead()
		if err != nil {
			return nil, errNotATx
		}
		if len(piece) == 0 {
			return bytes.Join(pieces, nil), nil
		}
		pieces = append(pieces, piece)
		length += size.Bytes(len(piece))
	}
	return nil, tooLarge
}
