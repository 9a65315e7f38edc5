package limits

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"electrod/internal/size"
)

// queue is a listener whose clients have all arrived.
type queue struct {
	net.Listener
	sockets []*socket
}

func (q *queue) Accept() (net.Conn, error) {
	if len(q.sockets) == 0 {
		return nil, net.ErrClosed
	}
	next := q.sockets[0]
	q.sockets = q.sockets[1:]
	return next, nil
}

func accept(t *testing.T, l *Limiter, sockets ...*socket) net.Conn {
	t.Helper()
	conn, err := l.Guard(t.Context(), &queue{sockets: sockets}).Accept()
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestGuardSharesTheQuotasOfOtherProtocols(t *testing.T) {
	config := roomy()
	config.ConnectionsPerAddress = 1
	l := newLimiter(config)
	admit(t, l, stranger)
	refused := &socket{ip: stranger}
	conn := accept(t, l, refused, &socket{ip: neighbour})
	if !refused.closed.Load() || conn.RemoteAddr().String() != neighbour+":1234" {
		t.Fatalf("accepted %s; the one over the quota is closed: %v", conn.RemoteAddr(), refused.closed.Load())
	}

	_ = conn.Close()
	_ = conn.Close()
	admit(t, l, neighbour)
	if l.Admit(t.Context(), &socket{ip: neighbour}) != nil {
		t.Error("closing twice freed two places")
	}
}

func TestMeasureChargesTheWorkAndNotTheSending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(quarterShare())
		ctx := WithConn(t.Context(), accept(t, l, &socket{ip: stranger}))
		Measure(ctx, func(meter Meter) func() {
			meter.Reserve(size.MiB)
			time.Sleep(3 * time.Second) // one over the burst, which takes four to earn
			return func() {
				time.Sleep(time.Second)
				expectUsed(t, l, size.MiB)
			}
		})
		expectUsed(t, l, 0)
		waited := request(t, admit(t, l, stranger), 0)
		if waited != 3*time.Second {
			t.Errorf("the address's next request waited %s", waited)
		}
	})
}
