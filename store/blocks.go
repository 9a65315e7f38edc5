package store

import (
	"encoding/binary"
	"fmt"
	"slices"

	"electrod/internal/chain"
	"electrod/store/internal/page"
)

// The chain family holds block bodies (sizes and txids) and then headers. New
// rows go at the end of each range, so a flush overlaps only the last body file,
// the small header range and the stamp, and old bodies are never rewritten.
const (
	bodyTag   = 'b'
	headerTag = 'h'
	sizesKind = 's'
	txidsKind = 't'

	txidsPerRun = 128 // one 4 KiB table block
	txidSize    = len(chain.TxID{})
)

func headerKey(h chain.Height) []byte {
	return binary.BigEndian.AppendUint32([]byte{headerTag}, uint32(h))
}

func appendBodyKey(dst []byte, first chain.TxNum, kind byte) []byte {
	dst = append(dst, bodyTag)
	dst = page.AppendNum(dst, first)
	return append(dst, kind)
}

func headerRow(block *chain.Block, first chain.TxNum) []byte {
	return page.AppendNum(slices.Clone(block.Header[:]), first)
}

// bodyEncoder makes a block's body rows in key order, reusing its buffers.
type bodyEncoder struct{ key, value []byte }

func (e *bodyEncoder) encode(block *chain.Block, first chain.TxNum, put func(key, value []byte)) {
	e.key = appendBodyKey(e.key[:0], first, sizesKind)
	e.value = e.value[:0]
	for i := range block.Txs {
		e.value = binary.AppendUvarint(e.value, uint64(len(block.Txs[i].Raw)))
	}
	put(e.key, e.value)
	for run := range slices.Chunk(block.Txs, txidsPerRun) {
		e.key = appendBodyKey(e.key[:0], first, txidsKind)
		e.value = e.value[:0]
		for i := range run {
			e.value = append(e.value, run[i].ID[:]...)
		}
		put(e.key, e.value)
		first += txidsPerRun
	}
}

// blockTable holds each block's first transaction number, and then the tip's
// Next. Snapshots share its array: it is only appended to, and a rollback clips
// it so that the next append copies.
type blockTable []chain.TxNum

func (t blockTable) height(num chain.TxNum) chain.Height {
	i, found := slices.BinarySearch(t, num)
	if !found {
		i--
	}
	return chain.Height(i)
}

func (r *reader) readBlockTable(tip Tip) (blockTable, error) {
	table := make(blockTable, 0, int(tip.Height)*9/8+2)
	err := r.eachHeader(0, int(tip.Height)+1, func(_ *chain.Header, first chain.TxNum) {
		table = append(table, first)
	})
	return append(table, tip.Next), err
}

// eachHeader visits count header rows, all of which must exist.
func (r *reader) eachHeader(from chain.Height, count int, visit func(*chain.Header, chain.TxNum)) error {
	next := from
	end := from + chain.Height(count)
	err := r.scan(chainFamily, r.inOrder, headerKey(from), func(key, value []byte) (bool, error) {
		if !slices.Equal(key, headerKey(next)) || len(value) != chain.HeaderSize+page.NumSize {
			return false, nil
		}
		visit((*chain.Header)(value), page.Num(value[chain.HeaderSize:]))
		next++
		return next < end, nil
	})
	if err == nil && next < end {
		return damaged("the header at height %d is missing", next)
	}
	return err
}

func (s *Snapshot) checkHeight(h chain.Height) error {
	if h < 0 || h > s.Tip().Height {
		return fmt.Errorf("height %d is %w, whose tip is at %d", h, ErrNotFound, s.Tip().Height)
	}
	return nil
}

// Headers reads up to count headers, stopping at the tip.
func (s *Snapshot) Headers(from chain.Height, count int) ([]chain.Header, error) {
	count = min(count, int(s.Tip().Height)-int(from)+1)
	if from < 0 || count <= 0 {
		return nil, nil
	}
	headers := make([]chain.Header, 0, count)
	err := s.eachHeader(from, count, func(h *chain.Header, _ chain.TxNum) { headers = append(headers, *h) })
	return headers, err
}

// Header reads one header.
func (s *Snapshot) Header(h chain.Height) (header chain.Header, err error) {
	if err := s.checkHeight(h); err != nil {
		return header, err
	}
	err = s.get(chainFamily, headerKey(h), func(row []byte) error {
		if len(row) < len(header) {
			return damaged("the header at height %d is missing", h)
		}
		header = chain.Header(row)
		return nil
	})
	return header, err
}

// BlockHash identifies the block at a height.
func (s *Snapshot) BlockHash(h chain.Height) (chain.BlockHash, error) {
	if h == s.Tip().Height {
		return s.Tip().Hash, nil
	}
	header, err := s.Header(h)
	return header.Hash(), err
}

// BlockTxIDs lists a block's transactions in order.
func (s *Snapshot) BlockTxIDs(h chain.Height) ([]chain.TxID, error) {
	if err := s.checkHeight(h); err != nil {
		return nil, err
	}
	table := txidReader{snap: s}
	ids := make([]chain.TxID, s.blocks[h+1]-s.blocks[h])
	for i := range ids {
		tx, err := table.at(s.blocks[h] + chain.TxNum(i))
		if err != nil {
			return nil, err
		}
		ids[i] = tx.ID
	}
	return ids, nil
}

// Locate says where in its block the node can find a transaction's bytes.
func (s *Snapshot) Locate(tx TxPosition) (loc chain.TxLocation, err error) {
	first, end := s.blocks[tx.Height], s.blocks[tx.Height+1]
	loc = chain.TxLocation{ID: tx.ID, Offset: chain.FirstTxOffset(int(end - first))}
	loc.Block, err = s.BlockHash(tx.Height)
	if err != nil {
		return loc, err
	}
	err = s.get(chainFamily, appendBodyKey(nil, first, sizesKind), func(sizes []byte) error {
		for range tx.Pos + 1 {
			size, n := binary.Uvarint(sizes)
			if n <= 0 {
				return damaged("the transaction sizes of block %d are missing", tx.Height)
			}
			loc.Offset += loc.Size
			loc.Size = int(size)
			sizes = sizes[n:]
		}
		return nil
	})
	return loc, err
}
