package server

import (
	"bytes"
	"fmt"
	"log/slog"
	"net"
	"testing"
	"time"

	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/server/limits"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testServer has everything but a protocol, so its connections cannot answer requests.
type testServer struct {
	*Server
	logged bytes.Buffer
}

func newTestServer(memory size.Bytes) *testServer {
	s := new(testServer)
	log := slog.New(slog.NewTextHandler(&s.logged, nil))
	limiter := limits.New(limits.Config{
		Memory: memory, Descriptors: 100, Connections: 100, ConnectionsPerAddress: 100, WorkShare: 1,
	}, log)
	config := Config{MaxLine: size.MiB, HandshakeTimeout: time.Minute, IdleTimeout: time.Hour, WriteTimeout: time.Second}
	s.Server = &Server{limiter: limiter, config: config, log: log}
	s.hub = newHub(func(shortid.ScriptID) {})
	return s
}

// connect returns both ends of a connection that has no buffer: a write waits for its reader.
func (s *testServer) connect(t *testing.T) (*conn, net.Conn) {
	ours, theirs := net.Pipe()
	client := s.limiter.Admit(t.Context(), ours)
	t.Cleanup(client.Leave)
	return s.newConn(ours, client), theirs
}

func TestClientsAreCountedByName(t *testing.T) {
	s := new(Server)
	gone := new(conn)
	s.roster.set(gone, "Gone")
	s.roster.remove(gone)
	for _, name := range []string{"", "Sparrow", "Electrum", "Sparrow"} {
		s.roster.set(new(conn), name)
	}
	count, names := s.Clients()
	if count != 4 || fmt.Sprint(names) != "map[Electrum:1 Sparrow:2]" {
		t.Errorf("%d clients: %v", count, names)
	}

	for i := range 50 {
		s.roster.set(new(conn), fmt.Sprint("wallet ", i))
	}
	count, names = s.Clients()
	if count != 54 || len(names) != 20 {
		t.Errorf("%d clients under %d names", count, len(names))
	}
}
