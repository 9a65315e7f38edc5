package tweaks

import (
	"bytes"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/silent"
	"electrod/node"
	"electrod/store"
)

// checkSpent checks the scripts that the node says are spent by a block's possible silent payments. No hash of the
// block's covers them, and a wrong one would hide a payment for good.
func checkSpent(index *store.Snapshot, height chain.Height, block *chain.Block, spent node.Spent) error {
	return index.ReadEach(len(block.Txs), func(pos int) error {
		tx := &block.Txs[pos]
		if !silent.MayPay(tx) {
			return nil
		}
		right, err := spendsAsTold(index, height, pos, tx, spent)
		if err != nil || right {
			return err
		}
		const text = "what the node says that block %d spends is wrong; check its disk, and restart it with -reindex"
		return node.NewError(node.DamagedBlock, text, height)
	})
}

// spendsAsTold checks each input in the cheapest way that there is.
func spendsAsTold(index *store.Snapshot, height chain.Height, pos int, tx *chain.Tx, spent node.Spent) (bool, error) {
	var whole wire.MsgTx
	if err := whole.Deserialize(bytes.NewReader(tx.Raw)); err != nil {
		return false, err
	}
	checked := map[string]bool{}
	var signatures *signatureCheck
	for i, in := range tx.Inputs {
		script := spent[in].Script
		switch {
		case checked[string(script)] || namesKeyOf(whole.TxIn[i], script):
		case index.ResumeState() == nil:
			spends, err := index.SpendsFrom(height, pos, index.Key().Script(chain.HashScript(script)))
			if !spends {
				return false, err
			}
		default: // the first sync has no histories yet
			if signatures == nil {
				signatures = newSignatureCheck(&whole, tx, spent)
			}
			if !signatures.passes(i) {
				return false, nil
			}
		}
		checked[string(script)] = true
	}
	return true, nil
}

// namesKeyOf reports whether a script is the P2WPKH of the key in an input's witness.
func namesKeyOf(in *wire.TxIn, script []byte) bool {
	isKeySpend := len(in.SignatureScript) == 0 && len(in.Witness) == 2 && txscript.IsPayToWitnessPubKeyHash(script)
	return isKeySpend && bytes.Equal(address.Hash160(in.Witness[1]), script[2:])
}

// signatureCheck runs a transaction's scripts against the outputs that it is said to spend.
type signatureCheck struct {
	tx       *wire.MsgTx
	prevouts *txscript.MultiPrevOutFetcher
	hashes   *txscript.TxSigHashes
}

func newSignatureCheck(whole *wire.MsgTx, tx *chain.Tx, spent node.Spent) *signatureCheck {
	prevouts := txscript.NewMultiPrevOutFetcher(nil)
	for i, in := range tx.Inputs {
		prevouts.AddPrevOut(whole.TxIn[i].PreviousOutPoint, wire.NewTxOut(int64(spent[in].Value), spent[in].Script))
	}
	return &signatureCheck{whole, prevouts, txscript.NewTxSigHashes(whole, prevouts)}
}

func (c *signatureCheck) passes(input int) bool {
	const rules = txscript.ScriptBip16 | txscript.ScriptVerifyWitness | txscript.ScriptVerifyTaproot
	out := c.prevouts.FetchPrevOutput(c.tx.TxIn[input].PreviousOutPoint)
	engine, err := txscript.NewEngine(out.PkScript, c.tx, input, rules, nil, c.hashes, out.Value, c.prevouts)
	return err == nil && engine.Execute() == nil
}
