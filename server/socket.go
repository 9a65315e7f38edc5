package server

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"

	"electrod/server/limits"
)

// timedSocket gives every write a deadline, and drops the client when one fails. It lies
// below TLS and WebSocket because they also write while they read: pongs, key updates and alerts.
type timedSocket struct {
	net.Conn
	client       *limits.Client
	writeTimeout atomic.Int64 // a time.Duration
}

func (s *timedSocket) setWriteTimeout(timeout time.Duration) { s.writeTimeout.Store(int64(timeout)) }

func (s *timedSocket) Write(p []byte) (int, error) {
	timeout := time.Duration(s.writeTimeout.Load())
	_ = s.SetWriteDeadline(time.Now().Add(timeout)) // fails only if the write will too
	n, err := s.Conn.Write(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		s.client.Warn("dropping a client that does not read its replies")
	}
	if err != nil {
		s.client.Drop()
	}
	return n, err
}
