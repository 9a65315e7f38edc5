package electrum

import (
	"encoding/hex"
	"errors"
	"strings"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/query"
)

// The methods in this file say in which block a transaction is, once or by subscription. They are Fulcrum's.

func handleConfirmedBlockHash(r *Responder, p *params) error {
	id := hashParam[chain.TxID](p, 0)
	withHeader := p.flag(1)
	if p.err != nil {
		return p.err
	}
	height, err := findTxHeight(r, id)
	if err != nil {
		return err
	}
	if !height.confirmed {
		return newError(codeBadRequest, "No confirmed transaction matching the requested hash was found")
	}
	header, err := r.view.Header(height.height)
	if err != nil {
		return err
	}
	if strings.HasPrefix(r.client, "btc-rpc-explorer") { // it hands the result to the node as it is
		return r.out.json(header.Hash())
	}
	result := map[string]any{"block_hash": header.Hash(), "block_height": height.height}
	if withHeader {
		result["block_header"] = hex.EncodeToString(header[:])
	}
	return r.out.json(result)
}

// txHeight is 0 in the mempool.
type txHeight struct {
	known, confirmed bool
	height           chain.Height
}

func findTxHeight(r *Responder, id chain.TxID) (txHeight, error) {
	position, err := r.view.Position(id)
	switch {
	case errors.Is(err, query.ErrTxNotFound):
		return txHeight{}, nil
	case position != nil:
		return txHeight{true, true, position.Height}, nil
	}
	return txHeight{known: true}, err
}

func (o *Output) txHeight(h txHeight) {
	if h.known {
		field(o, "", h.height)
	} else {
		o.raw("null")
	}
}

func handleGetHeight(r *Responder, p *params) error {
	id := hashParam[chain.TxID](p, 0)
	if p.err != nil {
		return p.err
	}
	height, err := findTxHeight(r, id)
	if err == nil && !height.known {
		return newError(codeBadRequest, "No transaction matching the requested hash was found")
	}
	r.out.txHeight(height)
	return err
}

const txSubscriptionCost size.Bytes = 150

func handleSubscribeTx(r *Responder, p *params) error {
	id := hashParam[chain.TxID](p, 0)
	if p.err != nil {
		return p.err
	}
	height, err := findTxHeight(r, id)
	if err != nil {
		return err
	}
	if _, known := r.txs[id]; !known {
		if err := r.admitSubscription(txSubscriptionCost); err != nil {
			return err
		}
	}
	if r.txs == nil {
		r.txs = map[chain.TxID]txHeight{}
	}
	r.txs[id] = height
	r.conn.WatchViews()
	r.out.txHeight(height)
	return nil
}

func handleUnsubscribeTx(r *Responder, p *params) error {
	id := hashParam[chain.TxID](p, 0)
	if p.err != nil {
		return p.err
	}
	_, known := r.txs[id]
	if known {
		delete(r.txs, id)
		r.conn.Forget(txSubscriptionCost)
		r.shrinkSubscriptions()
	}
	return r.out.json(known)
}

// notifyTxs reads the index only if the tip is new.
func (r *Responder) notifyTxs(newTip bool) error {
	for id, told := range r.txs {
		settled := told.confirmed && !r.reorganised
		if settled || (!newTip && told.known == r.view.IsUnconfirmed(id)) {
			continue
		}
		if err := r.view.Yield(); err != nil {
			return err
		}
		height, err := findTxHeight(r, id)
		if err != nil {
			return err
		}
		if height == told {
			continue
		}
		r.txs[id] = height
		r.out.notification("blockchain.transaction.subscribe")
		hashField(r.out, "[", id)
		r.out.raw(",")
		r.out.txHeight(height)
		r.out.raw("]}\n")
		r.out.seal()
	}
	return nil
}
