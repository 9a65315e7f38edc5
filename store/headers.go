package store

import (
	"encoding/binary"
	"fmt"
	"slices"

	"electrod/internal/chain"
	"electrod/store/internal/page"
)

const headerTag = 'h'

func headerKey(h chain.Height) []byte {
	return binary.BigEndian.AppendUint32([]byte{headerTag}, uint32(h))
}

func headerRow(header *chain.Header, first chain.TxNum) []byte {
	return page.AppendNum(slices.Clone(header[:]), first)
}

// headerHome is the family that has every header. Until it is migrated, format 1 has the same rows in another.
func (d *database) headerHome() family {
	if d.has(chainFamily) {
		return chainFamily
	}
	return headersFamily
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

// startsBlock reports whether num is that of a coinbase.
func (t blockTable) startsBlock(num chain.TxNum) bool {
	_, found := slices.BinarySearch(t[:len(t)-1], num)
	return found
}

// part cuts the chain into Shards parts of about as many transactions each, and gives one's heights, without to.
func (t blockTable) part(number int) (from, to chain.Height) {
	start := func(number int) chain.Height {
		i, _ := slices.BinarySearch(t, t[len(t)-1]*chain.TxNum(number)/Shards)
		return chain.Height(i)
	}
	return start(number), start(number + 1)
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
	const many = 10_000
	how := r.inOrder
	if count >= many {
		how = r.readAhead
	}
	next := from
	end := from + chain.Height(count)
	err := r.scan(r.headerHome(), how, headerKey(from), func(key, value []byte) (bool, error) {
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
	err = s.get(s.headerHome(), headerKey(h), func(row []byte) error {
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
