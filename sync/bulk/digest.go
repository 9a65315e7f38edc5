package bulk

import (
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/sync/bulk/internal/runs"
)

// records are on their way to the runs.
type records struct {
	outputs                []coinRecord
	spends, history, txids []keyRecord
	places                 []uint32 // the window's scratch space
	touched                uint64   // keeps the window's early reads from being optimised away
}

// digest is a block reduced to records. One is reused from block to block, so
// that nothing is allocated per transaction.
type digest struct {
	records
	young [windowParts]struct {
		outputs []coinRecord
		spends  []keyRecord
	}
}

func (d *digest) reset() {
	d.outputs = d.outputs[:0]
	d.spends = d.spends[:0]
	d.history = d.history[:0]
	d.txids = d.txids[:0]
	for i := range d.young {
		part := &d.young[i]
		part.outputs = part.outputs[:0]
		part.spends = part.spends[:0]
	}
}

// read does all the hashing. It numbers transactions from 0, so that it need
// not wait for earlier blocks.
func (d *digest) read(block *chain.Block, key *shortid.Key) {
	d.reset()
	for i := range block.Txs {
		tx := &block.Txs[i]
		num := chain.TxNum(i)
		d.txids = append(d.txids, keyRecord{Key: runs.NewKey(key.TxWords(&tx.ID), num, 0)})

		for j := range tx.Inputs {
			k := runs.NewKey(key.CoinWords(&tx.Inputs[j].TxID, tx.Inputs[j].Index), num, 0)
			part := &d.young[partOf(k)]
			part.spends = append(part.spends, keyRecord{Key: k})
		}
		for j := range tx.Outputs {
			out := &tx.Outputs[j]
			index := chain.OutIndex(j)
			if out.Unspendable() {
				continue
			}
			k := runs.NewKey(key.CoinWords(&tx.ID, index), num, 0)
			// A coinbase bypasses the window. It may repeat an earlier one
			// (BIP 30), and only the join sees both.
			to := &d.outputs
			if i > 0 {
				to = &d.young[partOf(k)].outputs
			}
			script := chain.HashScript(out.Script)
			*to = append(*to, coinRecord{Key: k, Payload: newPayload(key.ScriptWords(&script), index, out.Value)})
		}
	}
}

// pair gives the transactions their real numbers and passes them through the window.
func (d *digest) pair(first chain.TxNum, w *window) {
	advance(d.txids, first)
	advance(d.outputs, first)
	for i := range d.young {
		part := &d.young[i]
		advance(part.outputs, first)
		advance(part.spends, first)
		w[i].pair(part.outputs, part.spends, &d.records)
	}
}

func advance[P any](records []runs.Record[P], by chain.TxNum) {
	for i := range records {
		records[i].Advance(by)
	}
}
