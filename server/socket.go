package server

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"

	"electrod/internal/size"
	"electrod/server/limits"
)

// timedSocket gives every write a deadline, and drops the client when one fails. It lies
// below TLS and WebSocket because they also write while they read: pongs, key updates and alerts.
type timedSocket struct {
	net.Conn
	client       *limits.Client
	writeTimeout atomic.Int64 // a time.Duration
	writes       atomic.Int64

	bytesRead, bytesWritten atomic.Int64

	// The reader's own.
	readLimit int // on bytesRead, or 0 for none
	buffer    int // the largest that has been read into
}

var errLongHandshake = errors.New("the TLS handshake is too long")

// Read charges for TLS's buffer, which grows with the records that a client sends and never shrinks.
func (s *timedSocket) Read(p []byte) (int, error) {
	if s.readLimit > 0 && s.bytesRead.Load() >= int64(s.readLimit) {
		return 0, errLongHandshake
	}
	growth := len(p) - max(s.buffer, readBufferSize)
	if growth > 0 {
		s.buffer = len(p)
		s.client.KeepAnyway(size.Bytes(growth))
	}
	n, err := s.Conn.Read(p)
	s.bytesRead.Add(int64(n))
	return n, err
}

func (s *timedSocket) setWriteTimeout(timeout time.Duration) { s.writeTimeout.Store(int64(timeout)) }

func (s *timedSocket) Write(p []byte) (int, error) {
	timeout := time.Duration(s.writeTimeout.Load())
	_ = s.SetWriteDeadline(time.Now().Add(timeout)) // fails only if the write will too
	n, err := s.Conn.Write(p)
	s.writes.Add(1)
	s.bytesWritten.Add(int64(n))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		s.client.Warn("dropping a client that does not read its replies")
	}
	if err != nil {
		s.client.Drop()
	}
	return n, err
}
