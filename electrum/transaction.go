package electrum

import (
	"encoding/hex"
	"fmt"
	"slices"

	"electrod/internal/chain"
	"electrod/store"
)

func (t *Responder) transaction(p *params) error {
	id, verbose := hashParam[chain.TxID](p, 0), p.flag(1)
	if p.err != nil {
		return p.err
	}
	tx, err := t.fetcher().Tx(t.ctx, id)
	switch {
	case err != nil:
		return err
	case tx.Tx == nil:
		return errUnknownTx
	case verbose:
		return t.describe(tx)
	}
	t.out.hex("", tx.Raw)
	return nil
}

// fetcher is made on demand, as most turns fetch nothing.
func (t *Responder) fetcher() *Fetcher {
	if t.txs == nil {
		t.txs = &Fetcher{View: t.view, Backend: t.Backend, BeforeWait: t.host.BeforeWait}
	}
	return t.txs
}

// prefetch gets the transactions that calls will ask for.
func (t *Responder) prefetch(calls []call) {
	const name = "blockchain.transaction.get"
	if t.view == nil || !t.view.Ready {
		return
	}
	t.fetcher().Prefetch(t.ctx, func(yield func(chain.TxID) bool) {
		for _, c := range calls {
			if c.method != name || t.host.Yield() != nil {
				continue
			}
			if t.params.bind(methods[name], c.params); !yield(hashParam[chain.TxID](&t.params, 0)) {
				return
			}
		}
	})
}

// describe writes what Core's getrawtransaction would. The node lays out inputs
// and outputs; the rest is from the view, so that confirmations agree with the
// tip that the client was told.
func (t *Responder) describe(tx PlacedTx) error {
	t.host.BeforeWait()
	decoded, err := t.Backend.Describe(t.ctx, tx.Raw)
	if err != nil {
		return err
	}
	fields := map[string]any{
		"hex": hex.EncodeToString(tx.Raw), "hash": tx.WitnessID(),
		"size": len(tx.Raw), "vsize": tx.VSize(), "weight": tx.Weight(), // btcd leaves these out
	}
	for name, value := range decoded {
		fields[name] = value
	}
	if place := tx.Place; place != nil {
		header, err := t.view.Chain.Header(place.Height)
		if err != nil {
			return err
		}
		fields["blockhash"], fields["confirmations"] = header.Hash(), t.view.Chain.Tip().Height-place.Height+1
		fields["time"], fields["blocktime"] = header.UnixTime(), header.UnixTime()
	}
	return t.out.json(fields)
}

// merkle takes the height only to choose between the places of a txid that was
// mined twice. After a reorg, Electrum prefers the true height to an error.
func (t *Responder) merkle(p *params) error {
	id, height := hashParam[chain.TxID](p, 0), p.height(1)
	if p.err != nil {
		return p.err
	}
	places, err := t.view.Chain.FindTx(id)
	if err != nil {
		return err
	} else if len(places) == 0 {
		return newError(codeBadRequest, "transaction %s is not in a block", id)
	}
	place := places[max(0, slices.IndexFunc(places, func(tx store.TxPosition) bool { return tx.Height == height }))]
	field(t.out, `{"block_height":`, place.Height)
	field(t.out, `,"pos":`, place.Pos)
	return t.endWithBranch(place)
}

func (t *Responder) idFromPos(p *params) error {
	height, pos, withProof := p.height(0), p.count(1), p.flag(2)
	if p.err != nil {
		return p.err
	}
	place, err := t.view.Chain.TxAt(height, pos)
	if err != nil {
		return err
	}
	if !withProof {
		hashField(t.out, "", place.ID)
		return nil
	}
	hashField(t.out, `{"tx_hash":`, place.ID)
	return t.endWithBranch(place)
}

func (t *Responder) endWithBranch(place store.TxPosition) error {
	branch, err := t.MerkleBranch(t.view.Chain, place)
	t.out.hashes(`,"merkle":`, branch)
	t.out.raw("}")
	return err
}

// MerkleBranch proves a transaction's place, from the txid table alone.
func (s *Service) MerkleBranch(snap *store.Snapshot, place store.TxPosition) ([]chain.MerkleHash, error) {
	header, err := snap.Header(place.Height)
	if err != nil {
		return nil, err
	}
	hash := header.Hash()
	tree, ok := s.trees.Get(hash)
	if !ok {
		ids, err := snap.BlockTxIDs(place.Height)
		if err != nil {
			return nil, err
		}
		leaves := make([]chain.MerkleHash, len(ids))
		for i, id := range ids {
			leaves[i] = chain.MerkleHash(id)
		}
		if tree = chain.NewMerkleTree(leaves); tree.Root() != header.MerkleRoot() {
			return nil, fmt.Errorf("%w: the txids of block %d do not match its header", store.ErrDamaged, place.Height)
		}
		s.trees.Add(hash, tree)
	}
	return tree.Branch(place.Pos), nil
}
