// Package txcache keeps confirmed transactions in one file of a fixed size, so that a wallet's next load needs no node.
//
// The file is a header, a hash table and a ring of transactions, in which the newest overwrite the oldest. Nothing of
// it is held in memory, and nothing is synced or repaired: a slot that a crash or the ring has made wrong fails its
// checksum, and is a miss.
package txcache

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"electrod/internal/chain"
	"electrod/internal/size"
)

// MinSize is the least that a cache can have.
const MinSize = size.MiB

const (
	magic      = "electrod txs 1\n\x00"
	headOffset = 24 // after the magic and the file's full size
	headerSize = 4096

	slotSize   = 16
	bucketSize = 16 * slotSize
	// bytesPerSlot keeps the table half empty if transactions have 256 bytes, and most have more.
	bytesPerSlot = 128
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Cache is safe for concurrent use.
type Cache struct {
	file      *os.File
	buckets   uint64
	ringStart int64
	ringSize  int64

	mu   sync.Mutex // of writers
	head position   // of the next transaction

	log        *slog.Logger
	logFailure rate.Sometimes
}

// position counts the bytes that the ring has ever taken, so the lower of two is the older.
type position int64

// Path is where a data directory's cache is.
func Path(dataDir string) string { return filepath.Join(dataDir, "transactions.cache") }

// Remove deletes a cache, if there is one.
func Remove(dataDir string) error {
	err := os.Remove(Path(dataDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Open opens or makes a cache that may grow to limit. One that was made with another limit is emptied.
func Open(dataDir string, limit size.Bytes, log *slog.Logger) (*Cache, error) {
	if limit < MinSize {
		return nil, fmt.Errorf("a transaction cache needs at least %s", MinSize)
	}
	file, err := os.OpenFile(Path(dataDir), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	c := &Cache{file: file, log: log, logFailure: rate.Sometimes{Interval: time.Hour}}
	c.buckets = uint64(limit) / bytesPerSlot * slotSize / bucketSize
	c.ringStart = headerSize + int64(c.buckets)*bucketSize
	c.ringSize = int64(limit) - c.ringStart
	if err := c.resume(limit); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return c, nil
}

// resume reads the header, and starts afresh unless it is this cache's.
func (c *Cache) resume(limit size.Bytes) error {
	want := binary.LittleEndian.AppendUint64([]byte(magic), uint64(limit))
	var header [headOffset + 8]byte
	if _, err := c.file.ReadAt(header[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	head := position(binary.LittleEndian.Uint64(header[headOffset:]))
	const headLimit = 1 << 62 // never reached but by damage
	if bytes.HasPrefix(header[:], want) && head >= 0 && head < headLimit {
		c.head = head
		return nil
	}
	if err := c.file.Truncate(0); err != nil {
		return err
	}
	_, err := c.file.WriteAt(want, 0)
	return err
}

// Close may overlap other calls, which then miss.
func (c *Cache) Close() { _ = c.file.Close() }

// slot is one entry of the table. An empty one is zero.
type slot struct {
	tag      uint32
	checksum uint32 // covers the witness, which the txid does not
	end      position
}

func readSlot(b []byte) slot {
	le := binary.LittleEndian
	return slot{le.Uint32(b), le.Uint32(b[4:]), position(le.Uint64(b[8:]))}
}

func (s slot) appendTo(b []byte) []byte {
	le := binary.LittleEndian
	b = le.AppendUint32(b, s.tag)
	b = le.AppendUint32(b, s.checksum)
	return le.AppendUint64(b, uint64(s.end))
}

// bucket is the slots among which a transaction may be.
type bucket struct {
	offset int64 // in the file
	tag    uint32
	slots  [bucketSize]byte
}

// readBucket mixes in the block's hash, since a transaction may have another witness on another branch.
func (c *Cache) readBucket(at chain.TxLocation, b *bucket) error {
	le := binary.LittleEndian
	index := (le.Uint64(at.ID[:]) ^ le.Uint64(at.Block[:])) % c.buckets
	*b = bucket{offset: headerSize + int64(index)*bucketSize, tag: le.Uint32(at.ID[8:]) ^ le.Uint32(at.Block[8:])}
	_, err := c.file.ReadAt(b.slots[:], b.offset)
	if errors.Is(err, io.EOF) { // nothing has been put yet
		return nil
	}
	return err
}

// find gives the place of the slot that has the tag, or else of the oldest.
func (b *bucket) find() (place int, found bool) {
	for next := 0; next < bucketSize; next += slotSize {
		s := readSlot(b.slots[next:])
		if s.tag == b.tag && s.end != 0 {
			return next, true
		}
		if s.end < readSlot(b.slots[place:]).end {
			place = next
		}
	}
	return place, false
}

// Get gives the bytes that were put for a location, or nil. The caller checks them against the txid.
func (c *Cache) Get(at chain.TxLocation) []byte {
	var b bucket
	if err := c.readBucket(at, &b); err != nil {
		c.failed(err)
		return nil
	}
	place, found := b.find()
	s := readSlot(b.slots[place:])
	start := s.end - position(at.Size)
	if !found || start < 0 {
		return nil
	}
	raw := make([]byte, at.Size)
	_, err := c.file.ReadAt(raw, c.offsetOf(start))
	if err != nil || crc32.Checksum(raw, castagnoli) != s.checksum {
		return nil
	}
	return raw
}

func (c *Cache) offsetOf(p position) int64 { return c.ringStart + int64(p)%c.ringSize }

// Put keeps those of the transactions that are at the locations. A failure is logged, and costs only a later miss.
func (c *Cache) Put(locations []chain.TxLocation, txs map[chain.TxID]*chain.Tx) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, at := range locations {
		tx := txs[at.ID]
		const shareOfRing = 4 // so that no one transaction pushes out all the others
		if tx == nil || int64(len(tx.Raw)) > c.ringSize/shareOfRing {
			continue
		}
		if err := c.put(at, tx.Raw); err != nil {
			c.failed(err)
			break
		}
	}
	_, err := c.file.WriteAt(binary.LittleEndian.AppendUint64(nil, uint64(c.head)), headOffset)
	c.failed(err)
}

func (c *Cache) put(at chain.TxLocation, raw []byte) error {
	untilWrap := c.ringSize - int64(c.head)%c.ringSize
	if int64(len(raw)) > untilWrap {
		c.head += position(untilWrap)
	}
	if _, err := c.file.WriteAt(raw, c.offsetOf(c.head)); err != nil {
		return err
	}
	c.head += position(len(raw))

	var b bucket
	if err := c.readBucket(at, &b); err != nil {
		return err
	}
	place, _ := b.find()
	s := slot{b.tag, crc32.Checksum(raw, castagnoli), c.head}
	_, err := c.file.WriteAt(s.appendTo(b.slots[:0]), b.offset+int64(place))
	return err
}

func (c *Cache) failed(err error) {
	if err != nil && !errors.Is(err, fs.ErrClosed) {
		c.logFailure.Do(func() { c.log.Warn("the transaction cache failed, so the node is asked instead", "reason", err) })
	}
}

// OpenExisting opens a cache with the limit that it was made with, and so never empties it. It gives nil if there is
// none.
func OpenExisting(dataDir string, log *slog.Logger) (*Cache, error) {
	file, err := os.Open(Path(dataDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var header [headOffset]byte
	if _, err := io.ReadFull(file, header[:]); err != nil || !bytes.HasPrefix(header[:], []byte(magic)) {
		return nil, ignoreEOF(err)
	}
	return Open(dataDir, size.Bytes(binary.LittleEndian.Uint64(header[len(magic):])), log)
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}
