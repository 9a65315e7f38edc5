package electrum

import (
	"encoding/hex"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/sourcegraph/jsonrpc2"

	"electrod/internal/chain"
	"electrod/internal/size"
)

const (
	resultPrefix = `{"jsonrpc":"2.0","result":`
	chunkSize    = 62 << 10
	chunkSlack   = 2 << 10 // lets a chunk take one more item without being copied
)

// Output is lines for a client. It grows in chunks, so that a long reply is never copied.
type Output struct {
	full [][]byte
	size int // of full
	buf  []byte
}

// NewOutput starts in the memory of buf.
func NewOutput(buf []byte) Output { return Output{buf: buf[:0]} }

// Len is the number of bytes so far.
func (o *Output) Len() size.Bytes { return size.Bytes(o.size + len(o.buf)) }

// Take returns what has been written, and starts again in the memory of the
// first chunk, so the result must be used up before the next write.
func (o *Output) Take() [][]byte {
	o.full = append(o.full, o.buf)
	chunks := o.full
	*o = NewOutput(chunks[0])
	return chunks
}

// seal ends the chunk if it is full, and reports whether it did.
func (o *Output) seal() bool {
	if len(o.buf) < chunkSize {
		return false
	}
	o.full = append(o.full, o.buf)
	o.size += len(o.buf)
	o.buf = make([]byte, 0, chunkSize+chunkSlack)
	return true
}

// truncate goes back to an earlier length.
func (o *Output) truncate(length size.Bytes) {
	for int(length) < o.size {
		last := len(o.full) - 1
		o.buf = o.full[last]
		o.full = slices.Delete(o.full, last, last+1)
		o.size -= len(o.buf)
	}
	o.buf = o.buf[:int(length)-o.size]
}

func (o *Output) raw(text string) { o.buf = append(o.buf, text...) }

// field writes text and then an integer.
func field[N ~int | ~int32 | ~int64 | ~uint32](o *Output, text string, n N) {
	o.raw(text)
	o.buf = strconv.AppendInt(o.buf, int64(n), 10)
}

// hashField writes text and then a quoted hash.
func hashField[H ~[32]byte](o *Output, text string, hash H) {
	o.raw(text)
	o.raw(`"`)
	o.buf = chain.AppendHash(o.buf, hash)
	o.raw(`"`)
}

// hex writes text and then data as a quoted string.
func (o *Output) hex(text string, data []byte) {
	o.raw(text)
	o.raw(`"`)
	o.buf = hex.AppendEncode(o.buf, data)
	o.raw(`"`)
}

func (o *Output) hashes(text string, hashes []chain.MerkleHash) {
	o.raw(text)
	items := o.list()
	for _, hash := range hashes {
		items.next()
		hashField(o, "", hash)
	}
	items.end()
}

// json writes any value, for the replies whose speed does not matter.
func (o *Output) json(value any) error {
	text, err := json.Marshal(value)
	o.buf = append(o.buf, text...)
	return err
}

// list writes the punctuation of a JSON array.
type list struct {
	out     *Output
	started bool
}

func (o *Output) list() list {
	o.raw("[")
	return list{out: o}
}

func (l *list) next() {
	if l.started {
		l.out.raw(",")
	}
	l.started = true
}

func (l *list) end() { l.out.raw("]") }

func appendID(dst []byte, id string) []byte {
	dst = append(dst, `,"id":`...)
	dst = append(dst, id...)
	return append(dst, '}')
}

func (o *Output) failure(id string, e *jsonrpc2.Error) {
	field(o, `{"jsonrpc":"2.0","error":{"code":`, e.Code)
	o.raw(`,"message":`)
	_ = o.json(e.Message) // any string can be encoded
	o.raw("}")
	o.buf = appendID(o.buf, id)
}
