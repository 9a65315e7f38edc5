package blockfiles

import (
	"bytes"
	"math"

	"electrod/internal/chain"
)

const (
	// headSize is as much of a record as it takes to name its block, and to find the next.
	headSize = frameSize + chain.HeaderSize
	// Between blocks smaller than a page, skipping saves no read, so a chunk of them is read at once.
	pageSize  = 4 << 10
	chunkSize = 128 << 10
	// searchSize is read at once where there are no records, as in the zeros that the node allocates ahead.
	searchSize = 1 << 20
)

// scanner finds the blocks of one file. It goes from head to head, and skips the transactions.
type scanner struct {
	file
	size int64

	window   []byte // what was read last
	windowAt int64

	found []entry
	end   int64 // of the last block found
}

// scanResult is what a scan found.
type scanResult struct {
	found []entry
	end   int64
	stamp stamp // from before the scan
	err   error
}

// scanWhole finds every block of a file, also behind gaps.
func (d *Dir) scanWhole(number fileNumber) scanResult {
	return d.scan(number, 0, (*scanner).walkAll)
}

// scanTail finds the blocks that directly follow an offset. It takes one read to find none.
func (d *Dir) scanTail(number fileNumber, from int64) scanResult {
	return d.scan(number, from, func(s *scanner) error {
		_, err := s.walk(from)
		return err
	})
}

func (d *Dir) scan(number fileNumber, from int64, walk func(*scanner) error) scanResult {
	before, err := d.stamp(number)
	if err != nil {
		return scanResult{err: err}
	}
	file, err := d.open(number)
	if err != nil {
		return scanResult{err: err}
	}
	defer file.close()
	s := scanner{file: file, size: min(before.Size, math.MaxUint32), end: from}
	err = walk(&s)
	return scanResult{s.found, s.end, before, err}
}

func (s *scanner) walkAll() error {
	for at := int64(0); at < s.size; {
		stop, err := s.walk(at)
		if err != nil {
			return err
		}
		at, err = s.findMagic(stop + 1)
		if err != nil {
			return err
		}
	}
	return nil
}

// walk follows records for as long as one starts where another ends, and says where the next should have been.
//
// The node writes a record from front to back, into space that is already allocated. So a head proves nothing of the
// rest: that is known to be there only if another record follows, or the file has been cut to end with it.
func (s *scanner) walk(at int64) (stop int64, err error) {
	last := int64(-1)
	readSize := headSize
	for at < s.size {
		head, err := s.peek(at, headSize, readSize)
		if err != nil {
			return 0, err
		}
		if len(head) < headSize {
			break
		}
		size, ok := s.dir.blockSize(head)
		if !ok || at+frameSize+int64(size) > s.size {
			break
		}
		hash := (*chain.Header)(head[frameSize:]).Hash()
		s.found = append(s.found, entry{keyOf(hash), s.number, uint32(at + frameSize)})
		last = at
		at += frameSize + int64(size)
		readSize = headSize
		if size < pageSize {
			readSize = chunkSize
		}
	}
	if last < 0 {
		return at, nil
	}
	if at < s.size {
		whole, err := s.isWhole(last+frameSize, at)
		if err != nil {
			return 0, err
		}
		if !whole {
			s.found = s.found[:len(s.found)-1]
			at = last
		}
	}
	s.end = at
	return at, nil
}

// isWhole checks every byte of a block, since what is missing may be a witness, which no txid covers.
func (s *scanner) isWhole(start, end int64) (bool, error) {
	raw, err := s.read(make([]byte, end-start), start)
	if err != nil {
		return false, err
	}
	var block chain.Block
	return block.Parse(raw) == nil && block.CheckWitnesses() == nil, nil
}

// findMagic gives the next offset at which a record may start, or the file's size.
func (s *scanner) findMagic(at int64) (int64, error) {
	magic := s.dir.magic[:]
	for at < s.size {
		data, err := s.peek(at, headSize, searchSize)
		if err != nil {
			return 0, err
		}
		if len(data) < headSize {
			break
		}
		if i := bytes.Index(data, magic); i >= 0 {
			return at + int64(i), nil
		}
		at += int64(len(data) - len(magic) + 1)
	}
	return s.size, nil
}

// peek gives the bytes from an offset on: at least need of them, unless the file ends. If it must read, it reads
// readSize.
func (s *scanner) peek(at int64, need, readSize int) (data []byte, err error) {
	skip := at - s.windowAt
	if skip >= 0 && skip+int64(need) <= int64(len(s.window)) {
		return s.window[skip:], nil
	}
	readSize = int(min(int64(readSize), s.size-at))
	if cap(s.window) < readSize {
		s.window = make([]byte, readSize)
	}
	s.window, err = s.read(s.window[:readSize], at)
	s.windowAt = at
	return s.window, err
}
