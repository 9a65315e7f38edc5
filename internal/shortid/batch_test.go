package shortid

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dchest/siphash"

	"electrod/internal/chain"
)

func randomTxs(r *rand.Rand, count int) []chain.Tx {
	source := rand.NewChaCha8([32]byte{byte(count)})
	txs := make([]chain.Tx, count)
	for i := range txs {
		tx := &txs[i]
		_, _ = source.Read(tx.ID[:]) // never fails
		for range r.IntN(5) {
			tx.Inputs = append(tx.Inputs, chain.OutPoint{TxID: txs[r.IntN(i+1)].ID, Index: chain.OutIndex(r.Uint32())})
		}
		for range r.IntN(5) {
			script := make([]byte, r.IntN(4<<r.IntN(14))) // some are too long to spend
			_, _ = source.Read(script)
			if len(script) > 0 && r.IntN(5) == 0 {
				script[0] = 0x6a
			}
			tx.Outputs = append(tx.Outputs, chain.Output{Script: script})
		}
	}
	return txs
}

// The expected IDs follow docs/storage.md.
func TestABatchGivesTheDocumentedIDs(t *testing.T) {
	key := Key{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}
	expect := func(what string, got Words, size int, message []byte) {
		t.Helper()
		h := siphash.New128(key[:])
		h.Write(message)
		var want [Size]byte
		copy(want[:size], h.Sum(nil))
		if id := got.bytes(); !bytes.Equal(id[:], want[:]) || got != ToWords(want) {
			t.Fatalf("%s: got %x, want %x", what, got, want)
		}
	}
	outPoint := func(id chain.TxID, index chain.OutIndex) []byte {
		return binary.LittleEndian.AppendUint32(slices.Clone(id[:]), uint32(index))
	}
	r := rand.New(rand.NewPCG(1, 0))
	var b Batch
	for _, count := range []int{100, 0, 1, 7, 200, 33} {
		txs := randomTxs(r, count)
		b.Shorten(&key, txs)
		var spent, made int
		for i, tx := range txs {
			expect("txid", b.Tx(i), TxPrefixSize, tx.ID[:])
			for _, in := range tx.Inputs {
				expect("input", b.Spent(spent), Size, outPoint(in.TxID, in.Index))
				spent++
			}
			for j, out := range tx.Outputs {
				if !out.Unspendable() {
					hash := sha256.Sum256(out.Script)
					expect("output", b.Made(made), Size, outPoint(tx.ID, chain.OutIndex(j)))
					expect("script", b.Script(made), Size, hash[:])
					made++
				}
			}
		}
	}
}
