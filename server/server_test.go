package server

import (
	"bytes"
	"fmt"
	"log/slog"
	"net"
	"testing"
	"time"

	"electrod/internal/size"
	"electrod/internal/status"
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
	s.Server = &Server{limiter: limiter, log: log}
	s.Apply(config)
	s.hub = newHub()
	return s
}

// connect returns both ends of a connection that has no buffer: a write waits for its reader.
func (s *testServer) connect(t *testing.T) (*conn, net.Conn) {
	ours, theirs := net.Pipe()
	client := s.limiter.Admit(t.Context(), ours, true)
	t.Cleanup(client.Leave)
	return s.newConn(ours, client), theirs
}

func TestClientsAreCountedByTheCommonestNames(t *testing.T) {
	clients := []status.Client{{}, {Wallet: "Sparrow"}, {Wallet: "Electrum"}, {Wallet: "Sparrow"}}
	summary := Summarise(clients)
	if summary.Count != 4 || fmt.Sprint(summary.Names) != "map[Electrum:1 Sparrow:2]" {
		t.Errorf("got %v", summary)
	}

	for i := range 50 {
		clients = append(clients, status.Client{Wallet: fmt.Sprint("A wallet ", 10+i)})
	}
	summary = Summarise(clients)
	names := summary.Names
	if summary.Count != 54 || len(summary.List) != 50 || len(names) != 20 || names["Sparrow"]+names["A wallet 28"] != 3 {
		t.Errorf("%d clients, %d listed, under %v", summary.Count, len(summary.List), names)
	}
}
