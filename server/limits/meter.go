// Package limits keeps any one client, of any protocol, from taking more than its share.
package limits

import (
	"context"
	"net"

	"electrod/internal/size"
)

// Meter holds one client's work to the limits.
type Meter interface {
	// Yield is called between pieces of work. It may pause the client to let others run.
	Yield() error
	// BeforeWait says that the work is about to wait for the node.
	BeforeWait()
	// Reserve asks for memory to keep so much output.
	Reserve(size.Bytes) bool
}

type connKey struct{}

// WithConn is the ConnContext of an http.Server whose listener is guarded.
func WithConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// Measure runs one request of the connection in ctx. Its result is what send
// then writes, which counts as waiting for the client and not as work.
func Measure(ctx context.Context, work func(Meter) (send func())) {
	type measurer interface{ Measure(func(Meter) func()) }
	ctx.Value(connKey{}).(measurer).Measure(work)
}
