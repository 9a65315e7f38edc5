package server

import (
	"bufio"
	"errors"
	"io"

	"electrod/internal/size"
	"electrod/server/limits"
)

const readBufferSize = 2048

var (
	errLineTooLong = errors.New("line too long")
	errNoMemory    = errors.New("no memory for the client")
)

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

// next returns a line, with its line end, that is valid until the next call. The last may
// come with io.EOF instead of a line end. One that is too long is read to its end and thrown away.
func (r lineReader) next() ([]byte, error) {
	part, err := r.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) || size.Bytes(len(part)) > r.maxLine {
		return r.gather(part, err)
	}
	return part, err
}

// gather reads the rest of a line, given the result of its first ReadSlice.
func (r lineReader) gather(part []byte, err error) ([]byte, error) {
	r.client.BeginRead()
	defer r.client.EndRead()
	var line []byte
	var held size.Bytes
	defer func() { r.client.ReturnMemory(held) }()
	for size.Bytes(len(line)+len(part)) <= r.maxLine {
		line = append(line, part...)
		growth := size.Bytes(cap(line)) - held
		if growth > 0 && !r.client.TakeMemory(growth) {
			return nil, errNoMemory
		}
		held += growth
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
		part, err = r.in.ReadSlice('\n')
	}
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = r.in.ReadSlice('\n')
	}
	if err != nil {
		return nil, err
	}
	return nil, errLineTooLong
}
