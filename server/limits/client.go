package limits

import (
	"context"
	"net"
	"time"

	"electrod/internal/size"
)

// freeOutput is how much output a client may build without asking the memory budget.
const freeOutput = 16 * size.KiB

// Meter holds one client's work to the limits.
type Meter interface {
	// Yield is called between pieces of work. It may pause the client to let others run.
	Yield() error
	// BeforeWait says that the work is about to wait for the node.
	BeforeWait()
	// Reserve asks for memory to keep so much output.
	Reserve(size.Bytes) bool
}

// Client is one admitted connection. Its Meter methods, its clock and ReleaseOutput
// belong to the one goroutine that is working for it. Any goroutine may call the rest.
type Client struct {
	limiter *Limiter
	addr    *clientAddr
	account *account
	remote  net.Addr
	ctx     context.Context
	drop    context.CancelFunc

	// The working goroutine's own.
	flush  func()
	output size.Bytes // reserved for the output being built
	pace   pace
}

// Context ends when the client is dropped.
func (c *Client) Context() context.Context { return c.ctx }

// Trusted reports whether the client is spared the quotas.
func (c *Client) Trusted() bool { return c.addr.trusted }

// Drop closes the client's socket and cancels its work.
func (c *Client) Drop() { c.drop() }

// Dropped reports whether the client's context has ended.
func (c *Client) Dropped() bool { return c.ctx.Err() != nil }

// Leave drops the client and gives back its memory and its place. Call it exactly once.
func (c *Client) Leave() {
	c.drop()
	c.account.close()
	c.limiter.quotas.leave(c.addr)
}

// Warn is Limiter.Warn with the client's address.
func (c *Client) Warn(message string, args ...any) {
	c.limiter.Warn(message, append(args, "client", c.remote)...)
}

func (c *Client) evict() {
	c.Warn("memory for clients is short; dropping one that is stalled or holds too much")
	c.drop()
}

// TakeMemory charges memory to the client, or reports that there is none. It may drop other clients.
func (c *Client) TakeMemory(amount size.Bytes) bool { return c.account.take(amount) }

// ReturnMemory undoes TakeMemory.
func (c *Client) ReturnMemory(amount size.Bytes) { c.account.give(amount) }

// Reserve implements Meter. The length is that of all the output since ReleaseOutput.
func (c *Client) Reserve(length size.Bytes) bool {
	if length <= max(c.output, freeOutput) {
		return true
	}
	if !c.account.take(length - c.output) {
		return false
	}
	c.output = length
	return true
}

// ReleaseOutput gives back what Reserve took.
func (c *Client) ReleaseOutput() {
	if c.output > 0 {
		c.account.give(c.output)
		c.output = 0
	}
}

// BeginWrite says that output now waits for the client, unless some already did.
// A client that keeps it waiting is the first to be dropped when memory is short.
func (c *Client) BeginWrite() { c.account.writingSince.CompareAndSwap(0, time.Now().UnixNano()) }

// EndWrite says that the client has taken its output.
func (c *Client) EndWrite() { c.account.writingSince.Store(0) }

// BeginRead is BeginWrite for part of a request, which waits for the rest.
func (c *Client) BeginRead() { c.account.readingSince.CompareAndSwap(0, time.Now().UnixNano()) }

// EndRead says that the request is whole.
func (c *Client) EndRead() { c.account.readingSince.Store(0) }
