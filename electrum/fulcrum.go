package electrum

// The methods in this file are Fulcrum's additions to the protocol, in its form.

import (
	"encoding/hex"
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/query"
)

func (r *Responder) getTip(*params) error { return r.writeHeaderAt(r.view.Tip().Height) }

func (r *Responder) unsubscribeHeaders(*params) error {
	was := r.followsTip
	r.followsTip = false
	return r.out.json(was)
}

// getHeader takes a height or a block's hash.
func (r *Responder) getHeader(p *params) error {
	if p.values[0].Type != gjson.String {
		height := p.height(0)
		if p.err != nil {
			return p.err
		}
		return r.writeHeaderAt(height)
	}
	hash := hashParam[chain.BlockHash](p, 0)
	if p.err != nil {
		return p.err
	}
	height, err := r.view.BlockHeight(hash)
	if err != nil {
		return err
	}
	return r.writeHeaderAt(height)
}

func (r *Responder) scriptHashOf(p *params) error {
	hash := r.scriptHash(p)
	if p.err == nil {
		hashField(r.out, "", hash)
	}
	return p.err
}

func (r *Responder) firstUse(p *params) error {
	id := r.script(p)
	if p.err != nil {
		return p.err
	}
	first, err := r.view.FirstUse(id)
	if err != nil || first == nil {
		r.out.raw("null")
		return err
	}
	var block chain.BlockHash
	if first.Confirmed() {
		block, err = r.view.BlockHash(first.Height)
	}
	hashField(r.out, `{"block_hash":`, block)
	field(r.out, `,"block_height":`, max(first.Height, 0))
	field(r.out, `,"height":`, max(first.Height, 0))
	hashField(r.out, `,"tx_hash":`, first.TxID)
	r.out.raw("}")
	return err
}

func (r *Responder) confirmedBlockHash(p *params) error {
	id := hashParam[chain.TxID](p, 0)
	withHeader := p.flag(1)
	if p.err != nil {
		return p.err
	}
	height, err := r.txHeight(id)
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

func (r *Responder) txHeight(id chain.TxID) (txHeight, error) {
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

func (r *Responder) getHeight(p *params) error {
	id := hashParam[chain.TxID](p, 0)
	if p.err != nil {
		return p.err
	}
	height, err := r.txHeight(id)
	if err == nil && !height.known {
		return newError(codeBadRequest, "No transaction matching the requested hash was found")
	}
	r.out.txHeight(height)
	return err
}

const txSubscriptionCost size.Bytes = 150

func (r *Responder) subscribeTx(p *params) error {
	id := hashParam[chain.TxID](p, 0)
	if p.err != nil {
		return p.err
	}
	height, err := r.txHeight(id)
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

func (r *Responder) unsubscribeTx(p *params) error {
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
		height, err := r.txHeight(id)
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

func (r *Responder) utxoInfo(p *params) error {
	out := p.outPoint()
	if p.err != nil {
		return p.err
	}
	output, err := r.view.Outputs().Unspent(r.ctx, out)
	if err != nil || output == nil {
		r.out.raw("null")
		return err
	}
	field(r.out, `{"value":`, output.Value)
	hashField(r.out, `,"scripthash":`, output.Script)
	if output.Position != nil {
		field(r.out, `,"confirmed_height":`, output.Position.Height)
	}
	r.out.raw("}")
	return nil
}
