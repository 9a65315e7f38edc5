package limits

import (
	"context"
	"net/netip"
	"sync/atomic"
	"time"

	"electrod/internal/caller"
	"electrod/internal/hosts"
	"electrod/internal/size"
	"electrod/internal/status"
)

// Client is one admitted connection, and the query.Meter of its work. The methods of that interface, the clock,
// BeginWork, EndWork and Settle belong to the one goroutine that is working for it. Any goroutine may call the rest.
type Client struct {
	id          status.ClientID
	worked      atomic.Int64 // a time.Duration
	limiter     *Limiter
	addr        *clientAddr
	account     *account
	remote      Remote
	ctx         context.Context
	drop        context.CancelFunc
	spareSocket func() bool // keeps it open when the client is dropped

	// The working goroutine's own.
	beforePause func()
	needed      size.Bytes // the sum of Reserve and Release
	reserved    size.Bytes // what the account is charged for that
	pace        pace
}

// Context ends when the client is dropped.
func (c *Client) Context() context.Context { return c.ctx }

// Caller has the same name for all connections of a stranger's address. Each trusted one has its own, as it may be
// a proxy's.
func (c *Client) Caller() caller.Caller {
	if c.addr.trusted {
		return caller.Caller{Name: c.remote.Addr.String(), Trusted: true}
	}
	return caller.Caller{Name: c.addr.network.String()}
}

// MayBeTor reports whether the client is on an untrusted listener, and comes from this machine or its network.
func (c *Client) MayBeTor() bool { return !c.remote.MayTrust && hosts.IsLocal(c.IP()) }

// ID is what the operator knows the client by. None is used twice in one run.
func (c *Client) ID() status.ClientID { return c.id }

// IP is the client's address.
func (c *Client) IP() netip.Addr { return c.remote.Addr.Addr() }

// Worked is all the time that has been spent on the client.
func (c *Client) Worked() time.Duration { return time.Duration(c.worked.Load()) }

// Trusted reports whether the client is spared the quotas.
func (c *Client) Trusted() bool { return c.addr.trusted }

// Drop closes the client's socket and cancels its work.
func (c *Client) Drop() { c.drop() }

// Dropped reports whether the client's context has ended.
func (c *Client) Dropped() bool { return c.ctx.Err() != nil }

// Leave drops the client and gives back its memory and its place. Call it exactly once.
func (c *Client) Leave() {
	c.drop()
	c.limiter.registry.leave(c)
	c.account.close()
	c.limiter.quotas.leave(c.addr)
}

// Warn is Limiter.Warn with the client's address.
func (c *Client) Warn(message string, args ...any) {
	c.limiter.Warn(message, append(args, "client", c.remote.Addr)...)
}

func (c *Client) evict() {
	c.Warn("memory for clients is short; dropping one that is stalled or holds too much")
	c.drop()
}

// Stride is how many bytes a client must move to show that it is not stalled. End the write or the read after each.
const Stride = 32 << 10

// BeginWrite says that output now waits for the client, unless some already did.
// A client that keeps it waiting is the first to be dropped when memory is short.
func (c *Client) BeginWrite() { c.account.writingSince.CompareAndSwap(0, time.Now().UnixNano()) }

// EndWrite says that the client has taken its output.
func (c *Client) EndWrite() { c.account.writingSince.Store(0) }

// BeginRead is BeginWrite for part of a request, which waits for the rest.
func (c *Client) BeginRead() { c.account.readingSince.CompareAndSwap(0, time.Now().UnixNano()) }

// EndRead says that the request is whole.
func (c *Client) EndRead() { c.account.readingSince.Store(0) }
