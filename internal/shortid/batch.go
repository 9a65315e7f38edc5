package shortid

import (
	"slices"

	"electrod/internal/chain"
	"electrod/internal/lanes"
)

// Batch shortens all that some transactions hold, several hashes at a time. Its zero value is
// ready, and a used one allocates nothing.
type Batch struct {
	txs     []lanes.SipSum
	spent   []lanes.SipSum
	made    []lanes.SipSum
	scripts []lanes.SipSum

	hasher       lanes.Batch
	txids        []chain.TxID
	inputs       []outPointBytes
	outputs      []outPointBytes
	scriptHashes []chain.ScriptHash
}

// Shorten replaces the batch's IDs with those of txs.
func (b *Batch) Shorten(key *Key, txs []chain.Tx) {
	var inputs, outputs int
	for i := range txs {
		inputs += len(txs[i].Inputs)
		outputs += len(txs[i].Outputs)
	}
	resize(&b.txids, len(txs))
	resize(&b.inputs, inputs)
	resize(&b.outputs, outputs)
	resize(&b.scriptHashes, outputs)

	var spent, made int
	for i := range txs {
		tx := &txs[i]
		b.txids[i] = tx.ID
		for j := range tx.Inputs {
			b.inputs[spent].set(&tx.Inputs[j].TxID, tx.Inputs[j].Index)
			spent++
		}
		for j := range tx.Outputs {
			if tx.Outputs[j].Unspendable() {
				continue
			}
			b.outputs[made].set(&tx.ID, chain.OutIndex(j))
			b.hasher.Add((*[32]byte)(&b.scriptHashes[made]), tx.Outputs[j].Script)
			made++
		}
	}
	b.hasher.Flush()

	sumAll(key, b.txids, &b.txs)
	sumAll(key, b.inputs, &b.spent)
	sumAll(key, b.outputs[:made], &b.made)
	sumAll(key, b.scriptHashes[:made], &b.scripts)
}

func resize[T any](list *[]T, length int) { *list = slices.Grow((*list)[:0], length)[:length] }

func sumAll[M lanes.SipMessage](key *Key, messages []M, sums *[]lanes.SipSum) {
	resize(sums, len(messages))
	lanes.SipHash((*[16]byte)(key), messages, *sums)
}

// Tx is the prefix of the nth transaction.
func (b *Batch) Tx(n int) Words { return cut(b.txs[n][0], 0).txPrefix() }

// Spent is the coin of the nth input, counted over all the transactions.
func (b *Batch) Spent(n int) Words { return cut(b.spent[n][0], b.spent[n][1]) }

// Made is the coin of the nth spendable output, counted over all the transactions.
func (b *Batch) Made(n int) Words { return cut(b.made[n][0], b.made[n][1]) }

// Script is the script of the nth spendable output.
func (b *Batch) Script(n int) Words { return cut(b.scripts[n][0], b.scripts[n][1]) }
