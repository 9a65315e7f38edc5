package server

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"electrod/internal/size"
	"electrod/server/limits"
)

const readBufferSize = 2048

var errLineTooLong = errors.New("line too long")

// lineReader splits a stream into lines. It charges the client for a line that outgrows its buffer.
type lineReader struct {
	in      *bufio.Reader
	maxLine size.Bytes
	client  *limits.Client
}

func newLineReader(stream io.Reader, maxLine size.Bytes, client *limits.Client) lineReader {
	return lineReader{in: bufio.NewReaderSize(stream, readBufferSize), maxLine: maxLine, client: client}
}

// startsWithTLS waits for the first byte, and reports whether it opens a TLS handshake.
func (r lineReader) startsWithTLS() (bool, error) {
	const handshakeRecord = 0x16
	start, err := r.in.Peek(1)
	if err != nil {
		return false, err
	}
	return start[0] == handshakeRecord, nil
}

// line is what a client sent up to and with a line end, or why that was read to its end and thrown away.
type line struct {
	text    []byte     // valid until the next is read
	charged size.Bytes // for a long one: enough for the text and a copy. The caller returns it
	refusal error      // errLineTooLong, or one of package size's
}

// next returns a line. The last may come with io.EOF instead of a line end.
func (r lineReader) next() (line, error) {
	part, err := r.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) || size.Bytes(len(part)) > r.maxLine {
		return r.gather(part, err)
	}
	return line{text: part}, err
}

// gather reads the rest of a line, given the result of its first ReadSlice.
func (r lineReader) gather(part []byte, err error) (line, error) {
	defer r.client.EndRead()
	var long line
	var parts [][]byte
	defer func() { // they may hold a scan key
		for _, copied := range parts {
			clear(copied)
		}
	}()
	for {
		long.refusal = r.charge(&long, part)
		if long.refusal != nil {
			r.client.Return(long.charged)
			return r.skip(long.refusal, err)
		}
		parts = append(parts, bytes.Clone(part))
		clear(part)
		if !errors.Is(err, bufio.ErrBufferFull) {
			long.text = bytes.Join(parts, nil)
			return long, err
		}
		if len(parts)%(limits.Stride/readBufferSize) == 0 {
			r.client.EndRead()
		}
		r.client.BeginRead()
		part, err = r.in.ReadSlice('\n')
	}
}

func (r lineReader) charge(long *line, part []byte) error {
	cost := 2 * size.Bytes(len(part))
	if long.charged+cost > 2*r.maxLine {
		return errLineTooLong
	}
	if err := r.client.Take(cost); err != nil {
		return err
	}
	long.charged += cost
	return nil
}

// skip reads to the end of a line, given the error of the last ReadSlice.
func (r lineReader) skip(refusal, err error) (line, error) {
	r.client.EndRead() // it holds nothing now
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = r.in.ReadSlice('\n')
	}
	return line{refusal: refusal}, err
}
