package bulk

import (
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/sync/bulk/internal/runs"
)

// records are on their way to the runs.
type records struct {
	outputs       []coinRecord
	spends, txids []keyRecord
	history       []historyRecord
	touched       uint64 // keeps the window's early reads from being optimised away
}

// digest is a block reduced to records. One is reused from block to block, so
// that nothing is allocated per transaction.
type digest struct {
	records
	ids   shortid.Batch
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
	const atOnce = 128 // whose hashes stay in the processor's cache
	for first := 0; first < len(block.Txs); first += atOnce {
		txs := block.Txs[first:min(first+atOnce, len(block.Txs))]
		d.ids.Shorten(key, txs)
		d.add(txs, chain.TxNum(first))
	}
}

// add makes the records of the transactions whose IDs are in d.ids.
func (d *digest) add(txs []chain.Tx, first chain.TxNum) {
	var spent, made int
	for i := range txs {
		tx := &txs[i]
		num := first + chain.TxNum(i)
		d.txids = append(d.txids, keyRecord{Key: runs.NewKey(d.ids.Tx(i), num, 0)})

		for range tx.Inputs {
			k := runs.NewKey(d.ids.Spent(spent), num, 0)
			part := &d.young[partOf(k)]
			part.spends = append(part.spends, keyRecord{Key: k})
			spent++
		}
		for j := range tx.Outputs {
			out := &tx.Outputs[j]
			if out.Unspendable() {
				continue
			}
			k := runs.NewKey(d.ids.Made(made), num, 0)
			// A coinbase bypasses the window. It may repeat an earlier one
			// (BIP 30), and only the join sees both.
			to := &d.outputs
			if num > 0 {
				to = &d.young[partOf(k)].outputs
			}
			// Filled in place: copying a struct that was just written field by field stalls the processor.
			*to = append(*to, coinRecord{})
			coin := &(*to)[len(*to)-1]
			coin.Key = k
			coin.Payload.set(d.ids.Script(made), chain.OutIndex(j), out.Value)
			made++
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
		w.parts[i].pair(part.outputs, part.spends, &d.records)
	}
}

func advance[P any](records []runs.Record[P], by chain.TxNum) {
	for i := range records {
		records[i].Advance(by)
	}
}
