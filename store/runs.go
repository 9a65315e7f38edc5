package store

import (
	"encoding/binary"
	"slices"

	"electrod/internal/chain"
	"electrod/store/internal/page"
)

// A run is a row of the txs family: up to txsPerRun transactions of one block.
// One read gives a transaction's txid, and all that the node needs to find its bytes.

const (
	txsPerRun = 128
	txidSize  = len(chain.TxID{})
	hashSize  = len(chain.BlockHash{})
)

func runKey(first chain.TxNum) []byte { return page.AppendNum(make([]byte, 0, page.NumSize), first) }

// runPlace says which transactions a run holds.
type runPlace struct {
	height     chain.Height
	first, end chain.TxNum
}

func (p runPlace) count() int                 { return int(p.end - p.first) }
func (p runPlace) holds(num chain.TxNum) bool { return p.first <= num && num < p.end }

// runIn gives the run of a block that holds num.
func (t blockTable) runIn(height chain.Height, num chain.TxNum) runPlace {
	first := num - (num-t[height])%txsPerRun
	return runPlace{height, first, min(first+txsPerRun, t[height+1])}
}

// runsOf lists a block's runs.
func (t blockTable) runsOf(height chain.Height) (places []runPlace) {
	for num := t[height]; num < t[height+1]; num += txsPerRun {
		places = append(places, t.runIn(height, num))
	}
	return places
}

// runEncoder makes a block's runs in key order, reusing its buffers.
type runEncoder struct {
	block    chain.BlockHash
	offset   int // in the block, of the next transaction
	row, key []byte
	sizes    []byte
}

func (e *runEncoder) startBlock(hash chain.BlockHash, txs int) {
	e.block = hash
	e.offset = chain.FirstTxOffset(txs)
}

func (e *runEncoder) startRun() {
	e.row = append(e.row[:0], e.block[:]...)
	e.sizes = binary.AppendUvarint(e.sizes[:0], uint64(e.offset))
}

func (e *runEncoder) add(id []byte, size int) {
	e.row = append(e.row, id...)
	e.sizes = binary.AppendUvarint(e.sizes, uint64(size))
	e.offset += size
}

func (e *runEncoder) endRun(first chain.TxNum) (key, row []byte) {
	e.key = page.AppendNum(e.key[:0], first)
	e.row = append(e.row, e.sizes...)
	return e.key, e.row
}

func (e *runEncoder) encode(block *chain.Block, first chain.TxNum, put func(key, row []byte)) {
	e.startBlock(block.Hash, len(block.Txs))
	for txs := range slices.Chunk(block.Txs, txsPerRun) {
		e.startRun()
		for i := range txs {
			e.add(txs[i].ID[:], len(txs[i].Raw))
		}
		put(e.endRun(first))
		first += txsPerRun
	}
}

// run reads a row in place.
type run struct {
	runPlace
	block chain.BlockHash
	txids []byte
	sizes []byte // the first transaction's offset, and then each one's size
}

func parseRun(place runPlace, row []byte) (run, error) {
	sizesAt := hashSize + place.count()*txidSize
	if len(row) <= sizesAt+place.count() {
		return run{}, damaged("txids of block %d are missing", place.height)
	}
	return run{place, chain.BlockHash(row), row[hashSize:sizesAt], row[sizesAt:]}, nil
}

func (r *run) txid(num chain.TxNum) chain.TxID {
	return chain.TxID(r.txids[int(num-r.first)*txidSize:])
}

func (r *run) locate(num chain.TxNum) (chain.TxLocation, error) {
	i := int(num - r.first)
	loc := chain.TxLocation{ID: r.txid(num), Block: r.block}
	sizes := r.sizes
	for range 1 + i + 1 {
		size, n := binary.Uvarint(sizes)
		if n <= 0 {
			return loc, damaged("the transaction sizes of block %d are missing", r.height)
		}
		loc.Offset += loc.Size
		loc.Size = int(size)
		sizes = sizes[n:]
	}
	return loc, nil
}

// readRun passes a run to use, during which alone it is valid.
func (r *reader) readRun(place runPlace, use func(*run) error) error {
	return r.get(txsFamily, runKey(place.first), func(row []byte) error {
		parsed, err := parseRun(place, row)
		if err != nil {
			return err
		}
		return use(&parsed)
	})
}
