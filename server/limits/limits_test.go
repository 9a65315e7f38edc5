package limits

import (
	"bytes"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"electrod/internal/size"
)

const (
	trusted   = "10.0.0.1"
	stranger  = "192.0.2.1"
	neighbour = "192.0.2.2"
)

// roomy has limits that no test reaches unless it lowers them.
func roomy() Config {
	return Config{
		Memory: size.GiB, Descriptors: 1000, Connections: 1000, ConnectionsPerAddress: 1000,
		WorkShare: 1, WorkBurst: time.Hour,
		Trusted: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("fd00::/8")},
	}
}

func newLimiter(config Config) *Limiter { return New(config, slog.New(slog.DiscardHandler)) }

// socket has any address, and reaches no network.
type socket struct {
	net.Conn
	ip     string
	closed atomic.Bool
}

func (s *socket) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(s.ip), 1234))
}

func (s *socket) Close() error {
	s.closed.Store(true)
	return nil
}

func admit(t *testing.T, l *Limiter, ip string) *Client {
	t.Helper()
	client := l.Admit(t.Context(), &socket{ip: ip}, true)
	if client == nil {
		t.Fatalf("%s was refused", ip)
	}
	return client
}

func TestDroppingAClientClosesItsSocket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &socket{ip: stranger}
		client := newLimiter(roomy()).Admit(t.Context(), s, true)
		synctest.Wait()
		if s.closed.Load() {
			t.Fatal("closed at once")
		}
		client.Drop()
		synctest.Wait()
		if !s.closed.Load() {
			t.Error("still open")
		}
	})
}

func TestEachWarningIsLoggedOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		l := New(roomy(), slog.New(slog.NewTextHandler(&log, nil)))
		for range 150 {
			l.Warn("often")
			time.Sleep(time.Second)
		}
		l.Warn("seldom")
		if strings.Count(log.String(), "often") != 3 || !strings.Contains(log.String(), "seldom") {
			t.Errorf("the log of 150 seconds:\n%s", &log)
		}
	})
}
