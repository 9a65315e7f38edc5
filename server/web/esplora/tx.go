package esplora

import (
	"errors"
	"net/http"

	"electrod/internal/chain"
	"electrod/query"
)

// txInPath fetches the transaction that the path names.
func (r *request) txInPath() (query.Tx, error) {
	id, err := hashInPath[chain.TxID](r, "txid")
	if err != nil {
		return query.Tx{}, err
	}
	return r.view.Txs().Get(r.ctx, id)
}

// lastsWith marks an answer that is settled once a transaction is buried.
func (r *request) lastsWith(position *query.TxPosition) {
	if position != nil {
		r.cacheIfBuried(position.Height)
	}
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
	txs, err := r.view.Txs().Detailed(r.ctx, []chain.TxID{id})
	if err != nil {
		return nil, err
	}
	r.lastsWith(txs[0].Position)
	reply := r.newBody(jsonText)
	return reply, r.writeTx(reply, txs[0])
}

// txStatus calls an unknown transaction unconfirmed, as Esplora does and BDK expects.
func (r *request) txStatus() (any, error) {
	position, err := r.positionInPath()
	if err != nil && !errors.Is(err, query.ErrTxNotFound) {
		return nil, err
	}
	r.lastsWith(position)
	return r.statusOf(position)
}

func (r *request) txRaw() (any, error) {
	tx, err := r.txInPath()
	if err != nil {
		return nil, err
	}
	r.lastsWith(tx.Position)
	return tx.Raw, nil
}

func (r *request) txHex() (any, error) {
	tx, err := r.txInPath()
	if err != nil {
		return nil, err
	}
	r.lastsWith(tx.Position)
	reply := r.newBody(plainText)
	reply.hex(tx.Raw)
	return reply, nil
}

// provable finds a confirmed transaction.
func (r *request) provable() (query.TxPosition, error) {
	position, err := r.positionInPath()
	if errors.Is(err, query.ErrTxNotFound) || (err == nil && position == nil) {
		err = refuse(http.StatusNotFound, "Transaction not found or is unconfirmed")
	}
	if err != nil {
		return query.TxPosition{}, err
	}
	r.lastsWith(position)
	return *position, nil
}

func (r *request) merkleProof() (any, error) {
	position, err := r.provable()
	if err != nil {
		return nil, err
	}
	branch, err := r.view.Blocks().MerkleBranch(position)
	return map[string]any{"block_height": position.Height, "merkle": branch, "pos": position.Pos}, err
}

func (r *request) merkleBlock() (any, error) {
	position, err := r.provable()
	if err != nil {
		return nil, err
	}
	proof, err := r.view.Blocks().MerkleBlock(position)
	reply := r.newBody(plainText)
	reply.hex(proof)
	return reply, err
}

func (r *request) outspend() (any, error) {
	index, err := numberInPath[chain.OutIndex](r, "vout")
	if err != nil {
		return nil, err
	}
	id, err := hashInPath[chain.TxID](r, "txid")
	if err != nil {
		return nil, err
	}
	// An unknown transaction's output is unspent, as Esplora has it and LDK expects.
	spender, err := r.view.Outputs().Spender(r.ctx, chain.OutPoint{TxID: id, Index: index})
	if err != nil {
		return nil, err
	}
	if spender != nil {
		r.lastsWith(spender.Position)
	}
	return r.formatSpender(spender)
}

func (r *request) outspends() (any, error) {
	tx, err := r.txInPath()
	if err != nil {
		return nil, err
	}
	spenders, err := r.view.Outputs().Spenders(r.ctx, tx)
	if err != nil {
		return nil, err
	}
	return formatEach(r, spenders, r.formatSpender), nil
}
