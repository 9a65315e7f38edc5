package main

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"electrod/bench/internal/shard"
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store"
)

// txid is the same at every call, so that 44 million need not be kept.
func (w *writer) txid(num chain.TxNum) (id chain.TxID) {
	if tx, ok := w.realTxs[num]; ok {
		return tx.ID
	}
	var source rand.PCG
	source.Seed(uint64(num), uint64(num))
	for i := 0; i < len(id); i += 8 {
		binary.LittleEndian.PutUint64(id[i:], source.Uint64())
	}
	return id
}

// filler stands for the bytes of transactions, of which the index keeps only the length.
var filler = make([]byte, 5000)

// txSize averages about 560 bytes.
func (w *writer) txSize() int {
	switch w.random.IntN(10) {
	case 0:
		return 700 + w.random.IntN(len(filler)-700)
	case 1, 2, 3:
		return 260 + w.random.IntN(440)
	}
	return 190 + w.random.IntN(70)
}

func (w *writer) tx(num chain.TxNum) chain.Tx {
	if tx, ok := w.realTxs[num]; ok {
		return *tx
	}
	return chain.Tx{ID: w.txid(num), Raw: filler[:w.txSize()]}
}

// nextHeader links to its parent and is ten minutes later. Its merkle root is not that of the block.
func nextHeader(parent chain.Header, root chain.TxID) chain.Header {
	header := parent
	parentHash := parent.Hash()
	copy(header[4:], parentHash[:])
	copy(header[36:], root[:])
	binary.LittleEndian.PutUint32(header[68:], uint32(parent.UnixTime()+600))
	return header
}

func (w *writer) writeChain() error {
	loader := w.store.LoadChain()
	defer loader.Discard()
	block := &chain.Block{Header: w.manifest.Headers[0], Txs: make([]chain.Tx, shard.TxsPerBlock)}
	for first := chain.TxNum(1); first < w.txs; first += shard.TxsPerBlock {
		for i := range block.Txs {
			block.Txs[i] = w.tx(first + chain.TxNum(i))
		}
		block.Header = nextHeader(block.Header, block.Txs[0].ID)
		block.Hash = block.Header.Hash()
		if _, err := loader.Add(block); err != nil {
			return err
		}
		w.manifest.Headers = append(w.manifest.Headers, block.Header)
	}
	return loader.Commit(store.NotStarted)
}

// A txid record is the prefix, without its shard's bits, and then the number, so that one word sorts by both.
const numBits = 64 - (8*shortid.TxPrefixSize - shard.Bits)

func (w *writer) writeTxids() error {
	var records [shard.Count][]uint64
	for num := chain.TxNum(1); num < w.txs; num++ {
		id := w.txid(num)
		prefix := w.key.TxWords(&id).Hi
		number := prefix >> (64 - shard.Bits)
		records[number] = append(records[number], prefix<<shard.Bits|uint64(num))
	}
	for number := range records {
		if err := w.writeTxidShard(uint64(number), records[number]); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) writeTxidShard(number uint64, records []uint64) error {
	const numMask = 1<<numBits - 1
	loader := w.store.LoadTxids(int(number))
	defer loader.Discard()
	slices.Sort(records)
	for _, record := range records {
		prefix := number<<(64-shard.Bits) | (record&^numMask)>>shard.Bits
		if err := loader.Add(shortid.Words{Hi: prefix}, chain.TxNum(record&numMask), 0); err != nil {
			return err
		}
	}
	return loader.Ingest()
}
