package electrum

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"electrod/internal/chain"
	"electrod/query"
)

func handleTransaction(r *Responder, p *params) error {
	id := hashParam[chain.TxID](p, 0)
	verbose := p.flag(1)
	if p.err != nil {
		return p.err
	}
	return r.view.Txs().WithRecentTx(r.ctx, id, r.prepared.txs, func(tx query.Tx) error {
		if !verbose {
			return r.writeHex(tx.Raw)
		}
		return r.view.Txs().WithDecoded(r.ctx, tx.Tx, func(decoded query.Decoded) error {
			return writeDescription(r, tx, decoded)
		})
	})
}

// writeDescription writes what Core's getrawtransaction would. The node lays out inputs
// and outputs; the rest is from the view, so that confirmations agree with the
// tip that the client was told.
func writeDescription(r *Responder, tx query.Tx, decoded query.Decoded) error {
	fields := map[string]any{
		"hex": tx.Raw, "hash": tx.WitnessID(),
		"size": len(tx.Raw), "vsize": tx.VSize(), "weight": tx.Weight(), // btcd leaves these out
	}
	for name, value := range decoded {
		fields[name] = value
	}
	if tx.Position != nil {
		header, err := r.view.Header(tx.Position.Height)
		if err != nil {
			return err
		}
		fields["blockhash"] = header.Hash()
		fields["confirmations"] = r.view.Confirmations(tx.Position.Height)
		fields["time"] = header.UnixTime()
		fields["blocktime"] = header.UnixTime()
	}
	separator := "{"
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		r.out.raw(separator)
		separator = ","
		if err := writeMember(r, name, fields[name]); err != nil {
			return err
		}
	}
	r.out.raw("}")
	return nil
}

// writeMember makes no copy of a value that may be long.
func writeMember(r *Responder, name string, value any) error {
	_ = r.out.json(name) // any string can be encoded
	r.out.raw(":")
	switch value := value.(type) {
	case []byte:
		return r.writeHex(value)
	case json.RawMessage:
		return r.writeLong(value, appendOnOneLine)
	default:
		return r.out.json(value)
	}
}

// appendOnOneLine takes part of a JSON text, in which a line end can only be white space.
func appendOnOneLine(dst, text []byte) []byte {
	return append(dst, bytes.ReplaceAll(text, []byte("\n"), nil)...)
}

// handleMerkle answers even if the height is wrong: after a reorg, Electrum prefers the true height to an error.
func handleMerkle(r *Responder, p *params) error {
	id := hashParam[chain.TxID](p, 0)
	height := p.height(1)
	if p.err != nil {
		return p.err
	}
	position, err := r.view.ConfirmedPosition(id, height)
	if err != nil {
		return err
	}
	field(r.out, `{"block_height":`, position.Height)
	field(r.out, `,"pos":`, position.Pos)
	return endWithBranch(r, position)
}

func handleIDFromPos(r *Responder, p *params) error {
	height := p.height(0)
	pos := p.count(1)
	withProof := p.flag(2)
	if p.err != nil {
		return p.err
	}
	position, err := r.view.TxAt(height, pos)
	if err != nil {
		return err
	}
	if !withProof {
		hashField(r.out, "", position.ID)
		return nil
	}
	hashField(r.out, `{"tx_hash":`, position.ID)
	return endWithBranch(r, position)
}

// endWithBranch closes an object with a transaction's merkle branch.
func endWithBranch(r *Responder, position query.TxPosition) error {
	branch, err := r.view.Blocks().MerkleBranch(position)
	if err != nil {
		return err
	}
	r.out.hashes(`,"merkle":`, branch)
	r.out.raw("}")
	return nil
}
