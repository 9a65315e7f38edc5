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

	path  *path
	short [shortBlocks]shortQueue // for each number of blocks
	long  longQueue

	job   job
	inner [maxLanes][blockSize]byte // padded digests, to be hashed again
	spare [sha256.Size]byte         // what idle lanes write
}

// shortQueue is messages of one padded length that have yet to fill the widest lanes.
type shortQueue struct {
	data    []byte // padded copies, end to end
	count   int
	sizes   [maxLanes]int
	digests [maxLanes]*[sha256.Size]byte
}

// longQueue is messages of any lengths.
type longQueue struct {
	data     []byte // padded copies. Growth leaves earlier ones on the old array, still valid.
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
	padded := b.reserve(digest, size)
	for _, part := range parts {
		copy(padded, part)
		padded = padded[len(part):]
	}
}

// AddPair is a quicker Add for a node of a merkle tree.
func (b *Batch) AddPair(digest, left, right *[sha256.Size]byte) {
	if b.portable() {
		b.hashAlone(digest, left[:], right[:])
		return
	}
	padded := b.reserve(digest, 2*sha256.Size)
	*(*[sha256.Size]byte)(padded) = *left
	*(*[sha256.Size]byte)(padded[sha256.Size:]) = *right
}

func (b *Batch) start(p *path) {
	b.path = p
	for i := range b.inner {
		pad(b.inner[i][:], sha256.Size)
	}
}

func (b *Batch) portable() bool {
	if b.path == nil {
		b.start(chosen())
	}
	return b.path.kernel == nil
}

// reserve queues a message whose own bytes the caller has yet to write. A full queue is hashed first.
func (b *Batch) reserve(digest *[sha256.Size]byte, size int) (padded []byte) {
	length := (size + paddingOverhead + blockSize - 1) &^ (blockSize - 1)
	if length > shortBlocks*blockSize {
		return b.reserveLong(digest, size, length)
	}
	q := &b.short[length/blockSize-1]
	if q.data == nil {
		q.data = make([]byte, maxLanes*length)
	}
	if q.count == maxLanes {
		b.hashShort(q, length)
	}
	padded = q.data[q.count*length:][:length]
	q.sizes[q.count] = size
	q.digests[q.count] = digest
	q.count++
	pad(padded, size)
	return padded
}

func (b *Batch) reserveLong(digest *[sha256.Size]byte, size, length int) (padded []byte) {
	q := &b.long
	if len(q.data) > longRoom {
		b.Flush()
	}
	start := len(q.data)
	q.data = slices.Grow(q.data, length)[:start+length]
	padded = q.data[start:]
	q.messages = append(q.messages, message{padded, size, digest})
	pad(padded, size)
	return padded
}

// hashShort empties a full queue.
func (b *Batch) hashShort(q *shortQueue, length int) {
	j := &b.job
	lanes := b.path.lanes
	for first := 0; first < maxLanes; first += lanes {
		for lane := range lanes {
			j.messages[lane] = &q.data[(first+lane)*length]
			j.digests[lane] = b.firstDigest(first+lane, q.digests[first+lane])
		}
		b.path.kernel(j, 0, length)
	}
	if b.Twice {
		b.hashAgain(q.digests[:])
	}
	q.count = 0
}

// firstDigest is where the first hash of a group's nth message goes.
func (b *Batch) firstDigest(n int, digest *[sha256.Size]byte) *[sha256.Size]byte {
	if b.Twice {
		return (*[sha256.Size]byte)(b.inner[n][:])
	}
	return digest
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
		q := &b.short[i]
		length := (i + 1) * blockSize
		for n := range q.count {
			b.long.messages = append(b.long.messages, message{q.data[n*length:][:length], q.sizes[n], q.digests[n]})
		}
		q.count = 0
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
	b.long.data = b.long.data[:0]
	b.long.messages = b.long.messages[:0]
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
	var digests [maxLanes]*[sha256.Size]byte
	for lane := range group {
		j.messages[lane] = &group[lane].padded[0]
		j.digests[lane] = b.firstDigest(lane, group[lane].digest)
		digests[lane] = group[lane].digest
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
		b.hashAgain(digests[:len(group)])
	}
}

// hashAgain hashes what is in b.inner.
func (b *Batch) hashAgain(digests []*[sha256.Size]byte) {
	j := &b.job
	lanes := b.path.lanes
	for first := 0; first < len(digests); first += lanes {
		for lane := range lanes {
			j.messages[lane] = &b.inner[first+lane][0]
			j.digests[lane] = &b.spare
			if first+lane < len(digests) {
				j.digests[lane] = digests[first+lane]
			}
		}
		b.path.kernel(j, 0, blockSize)
	}
}
