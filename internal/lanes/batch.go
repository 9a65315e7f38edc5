package lanes

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

const (
	// paddingOverhead is the least that padding adds: a marker byte and the length.
	paddingOverhead = 1 + 8
	// shortBlocks is the longest message that is common enough to wait for others of its length.
	shortBlocks = 8
	// longRoom is how many bytes of longer messages may wait. A message beyond it is hashed alone.
	longRoom = 64 << 10
)

// Batch computes the SHA-256 of many messages. Its zero value is ready, and a used one
// allocates nothing. It must not be copied, or shared between goroutines.
type Batch struct {
	// Twice hashes each digest again, as Bitcoin does. It may change only after a Flush.
	Twice bool

	path *path
	// short holds, for each number of blocks, the messages that have yet to fill the lanes.
	short [shortBlocks]queue
	long  queue

	job   job
	inner [maxLanes][blockSize]byte // padded digests, to be hashed again
	spare [sha256.Size]byte         // what idle lanes write
}

// queue is padded copies of messages, end to end.
type queue struct {
	data     []byte
	messages []message
}

type message struct {
	padded []byte
	size   int
	digest *[sha256.Size]byte
}

// Add copies a message, which may come in parts. Its digest is set by the next Flush at the
// latest, and may hold anything until then.
func (b *Batch) Add(digest *[sha256.Size]byte, parts ...[]byte) {
	var size int
	for _, part := range parts {
		size += len(part)
	}
	if size > longRoom || b.portable() {
		b.hashAlone(digest, parts...)
		return
	}
	q, padded := b.reserve(digest, size)
	for _, part := range parts {
		copy(padded, part)
		padded = padded[len(part):]
	}
	b.hashIfDue(q)
}

// AddPair is a quicker Add for a node of a merkle tree.
func (b *Batch) AddPair(digest, left, right *[sha256.Size]byte) {
	if b.portable() {
		b.hashAlone(digest, left[:], right[:])
		return
	}
	q, padded := b.reserve(digest, 2*sha256.Size)
	*(*[sha256.Size]byte)(padded) = *left
	*(*[sha256.Size]byte)(padded[sha256.Size:]) = *right
	b.hashIfDue(q)
}

func (b *Batch) portable() bool {
	if b.path == nil {
		b.path = chosen()
	}
	return b.path.kernel == nil
}

// reserve queues a message whose own bytes the caller has yet to write.
func (b *Batch) reserve(digest *[sha256.Size]byte, size int) (q *queue, padded []byte) {
	blocks := (size + paddingOverhead + blockSize - 1) / blockSize
	q = &b.long
	if blocks <= shortBlocks {
		q = &b.short[blocks-1]
	}
	padded = q.extend(blocks * blockSize)
	pad(padded, size)
	q.messages = append(q.messages, message{padded, size, digest})
	return q, padded
}

func (b *Batch) hashIfDue(q *queue) {
	switch {
	case len(b.long.data) > longRoom:
		b.Flush()
	case len(q.messages) == b.path.lanes && q != &b.long:
		b.hashTogether(q.messages)
		q.reset()
	}
}

// extend makes room. Growth leaves earlier messages on the old array, still valid.
func (q *queue) extend(size int) []byte {
	start := len(q.data)
	q.data = slices.Grow(q.data, size)[:start+size]
	return q.data[start:]
}

func (q *queue) reset() {
	q.data = q.data[:0]
	q.messages = q.messages[:0]
}

// pad writes what follows a message of size bytes, and spoils up to a block of the message itself.
func pad(padded []byte, size int) {
	last := (*[blockSize]byte)(padded[len(padded)-blockSize:])
	*last = [blockSize]byte{}
	binary.LittleEndian.PutUint64(padded[size:], 0x80) // the zeros reach to the last block, if the marker is before it
	binary.BigEndian.PutUint64(last[blockSize-8:], uint64(size)*8)
}

// Flush hashes the messages that still wait.
func (b *Batch) Flush() {
	// In order of length, neighbours keep each other's lanes busy.
	slices.SortFunc(b.long.messages, func(x, y message) int { return cmp.Compare(y.size, x.size) })
	for i := range slices.Backward(b.short[:]) {
		b.long.messages = append(b.long.messages, b.short[i].messages...)
		b.short[i].reset()
	}
	waiting := b.long.messages
	for len(waiting) > 0 {
		group := waiting[:min(len(waiting), b.path.lanes)]
		if busyLanes(group) > b.path.breakEven {
			b.hashTogether(group)
			waiting = waiting[len(group):]
		} else {
			b.hashAlone(group[0].digest, group[0].padded[:group[0].size])
			waiting = waiting[1:]
		}
	}
	b.long.reset()
}

// busyLanes is the average while a group is hashed. Its longest message comes first.
func busyLanes(group []message) float64 {
	var total int
	for i := range group {
		total += len(group[i].padded)
	}
	return float64(total) / float64(len(group[0].padded))
}

func (b *Batch) hashAlone(digest *[sha256.Size]byte, parts ...[]byte) {
	h := sha256.New()
	for _, part := range parts {
		h.Write(part)
	}
	h.Sum(digest[:0])
	if b.Twice {
		*digest = sha256.Sum256(digest[:])
	}
}

// hashTogether takes a message for each lane, or fewer, longest first.
func (b *Batch) hashTogether(group []message) {
	j := &b.job
	for lane := range group {
		j.messages[lane] = &group[lane].padded[0]
		j.digests[lane] = group[lane].digest
		if b.Twice {
			j.digests[lane] = (*[sha256.Size]byte)(b.inner[lane][:])
		}
	}
	// The kernel stops wherever a message ends, and that lane then idles on the longest message.
	var done int
	for lane := b.path.lanes - 1; done < len(group[0].padded); lane-- {
		if lane < len(group) && len(group[lane].padded) > done {
			end := len(group[lane].padded)
			b.path.kernel(j, done, end)
			done = end
		}
		j.messages[lane] = j.messages[0]
		j.digests[lane] = &b.spare
	}
	if b.Twice {
		b.hashAgain(group)
	}
}

func (b *Batch) hashAgain(group []message) {
	j := &b.job
	for lane := range group {
		inner := &b.inner[lane]
		inner[sha256.Size] = 0x80
		binary.BigEndian.PutUint64(inner[blockSize-8:], sha256.Size*8)
		j.messages[lane] = &inner[0]
		j.digests[lane] = group[lane].digest
	}
	b.path.kernel(j, 0, blockSize)
}
