package esplora

import (
	"encoding/hex"
	"encoding/json"
	"slices"

	"electrod/internal/size"
	"electrod/query"
)

const chunkSize = 64 << 10

// body is a reply. It grows in chunks, each reserved first, so that a long one is never copied. It remembers its
// first error, after which writes do nothing.
type body struct {
	contentType string
	caching     caching
	meter       query.Meter
	limit       size.Bytes

	chunks [][]byte
	length size.Bytes
	err    error
}

func (r *request) newBody(contentType string) *body {
	return &body{contentType: contentType, meter: r.meter, limit: r.MaxReply}
}

func (b *body) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

func (b *body) bytes(data []byte) {
	b.length += size.Bytes(len(data))
	if b.length > b.limit {
		b.fail(query.ErrTooLarge)
	}
	for len(data) > 0 && b.err == nil {
		last := len(b.chunks) - 1
		if last < 0 || len(b.chunks[last]) == cap(b.chunks[last]) {
			b.grow()
			continue
		}
		chunk := b.chunks[last]
		count := min(len(data), cap(chunk)-len(chunk))
		b.chunks[last] = append(chunk, data[:count]...)
		data = data[count:]
	}
}

// Write implements io.Writer.
func (b *body) Write(data []byte) (int, error) {
	b.bytes(data)
	return len(data), b.err
}

func (b *body) grow() {
	room := min(2*b.length, chunkSize)
	b.fail(b.meter.Reserve(room))
	if b.err == nil {
		b.chunks = append(b.chunks, make([]byte, 0, room))
	}
}

func (b *body) text(text string) { b.bytes([]byte(text)) }

func (b *body) hex(data []byte) {
	var digits [4096]byte
	for piece := range slices.Chunk(data, len(digits)/2) {
		b.bytes(hex.AppendEncode(digits[:0], piece))
	}
}

// json writes a value that is not long.
func (b *body) json(value any) {
	encoded, err := json.Marshal(value)
	b.fail(err)
	b.bytes(encoded)
}

// open writes an object with at least one member, but for its closing brace.
func (b *body) open(object any) {
	encoded, err := json.Marshal(object)
	b.fail(err)
	b.bytes(encoded[:max(0, len(encoded)-1)])
}

// list writes an array of so many items, each by item.
func (b *body) list(count int, item func(i int)) {
	b.text("[")
	for i := 0; i < count && b.err == nil; i++ {
		if i > 0 {
			b.text(",")
		}
		item(i)
		b.fail(b.meter.Yield())
	}
	b.text("]")
}
