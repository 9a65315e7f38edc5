package limits

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"electrod/internal/size"
)

// port is a guarded listener whose clients arrive when a test says so.
type port struct {
	net.Listener
	next    *socket
	guarded net.Listener
}

func (p *port) Accept() (net.Conn, error) { return p.next, nil }

func newPort(t *testing.T, l *Limiter, places int) *port {
	p := new(port)
	p.guarded = l.Guard(t.Context(), p, places, true)
	return p
}

// connect gives a new connection's socket, and the context of its requests.
func (p *port) connect(t *testing.T, ip string) (*socket, context.Context) {
	t.Helper()
	p.next = &socket{ip: ip}
	conn, err := p.guarded.Accept()
	if err != nil {
		t.Fatal(err)
	}
	return p.next, WithConn(t.Context(), conn)
}

func noWork(*Client) func() { return func() {} }

func TestMeasuredRequestsShareTheQuotasOfOtherProtocols(t *testing.T) {
	config := roomy()
	config.ConnectionsPerAddress = 1
	l := newLimiter(config)
	admit(t, l, stranger)
	p := newPort(t, l, 8)
	over, ctx := p.connect(t, stranger)
	if err := measure(ctx, noWork); !errors.Is(err, ErrOverQuota) || over.closed.Load() {
		t.Errorf("over the quota: %v; closed before it could be told: %v", err, over.closed.Load())
	}

	_, ctx = p.connect(t, neighbour)
	if err := errors.Join(measure(ctx, noWork), measure(ctx, noWork)); err != nil {
		t.Fatal(err)
	}
	conn := ctx.Value(connKey{}).(net.Conn)
	_ = conn.Close()
	_ = conn.Close()
	admit(t, l, neighbour)
	if l.Admit(t.Context(), &socket{ip: neighbour}, true) != nil {
		t.Error("closing twice freed two places")
	}
}

func TestANewConnectionAlwaysGetsAPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPort(t, newLimiter(roomy()), 4)
		finish := make(chan struct{})
		defer close(finish)
		var working []*socket
		for range 3 {
			s, ctx := p.connect(t, trusted)
			working = append(working, s)
			go func() { _ = measure(ctx, func(*Client) func() { return func() { <-finish } }) }()
		}
		synctest.Wait()
		idle, ctx := p.connect(t, trusted)
		if err := measure(ctx, noWork); !errors.Is(err, ErrBusy) {
			t.Errorf("a fourth request at once: %v", err)
		}

		start := time.Now()
		p.connect(t, trusted)
		if !idle.closed.Load() || time.Since(start) != newcomerPatience {
			t.Errorf("after %s, the idle one is closed: %v", time.Since(start), idle.closed.Load())
		}
		for _, s := range working {
			if s.closed.Load() {
				t.Error("a request was cut off")
			}
		}
	})
}

func TestWorkOutlastsTheEndOfARequestsInputByASecond(t *testing.T) {
	for takes, want := range map[time.Duration]bool{999 * ms: false, 1001 * ms: true} {
		synctest.Test(t, func(t *testing.T) {
			s, ctx := newPort(t, newLimiter(roomy()), 4).connect(t, trusted)
			ctx, hangUp := context.WithCancel(ctx)
			_ = measure(ctx, func(*Client) func() {
				hangUp()
				time.Sleep(takes)
				return func() { time.Sleep(time.Minute) }
			})
			if s.closed.Load() != want {
				t.Errorf("work of %s: dropped is %v", takes, !want)
			}
		})
	}
}

func TestMeasureChargesTheWorkAndNotTheSending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(quarterShare())
		_, ctx := newPort(t, l, 4).connect(t, stranger)
		_ = measure(ctx, func(client *Client) func() {
			client.Settle(size.MiB + freeReserve)
			time.Sleep(3 * time.Second) // one over the burst, which takes four to earn
			return func() {
				time.Sleep(time.Second)
				expectUsed(t, l, size.MiB+workCost)
			}
		})
		expectUsed(t, l, 0)
		waited := request(t, admit(t, l, stranger), 0)
		if waited != 3*time.Second {
			t.Errorf("the address's next request waited %s", waited)
		}
	})
}

func measure(ctx context.Context, work func(*Client) (send func())) error {
	return Measure(ctx, RemoteOfRequest(ctx), work)
}
