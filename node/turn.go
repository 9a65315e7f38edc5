package node

import (
	"context"
	"errors"
	"time"

	"electrod/internal/caller"
	"electrod/internal/panics"
	"electrod/internal/wait"
)

// Patience is how long a wallet's call may take, with its wait. Wallets give up on a server after ten seconds.
const Patience = 8 * time.Second

// Call is what is done in one turn at the node.
type Call[T any] = func(context.Context) (T, error)

// Queued calls the node for a wallet, when its turn comes. electrod's own calls take no turns.
//
// The node does not stop working when a caller gives up. So a call that has begun runs on, and keeps its turn, until
// the node answers or times out. It must therefore use nothing that the caller frees, and must not call Queued.
func Queued[T any](ctx context.Context, c *Client, who caller.Caller, call Call[T]) (T, error) {
	return queued(ctx, c, claimant{client: who.Name}, call)
}

// QueuedFirst is Queued for a call that goes ahead of all other kinds.
func QueuedFirst[T any](ctx context.Context, c *Client, who caller.Caller, call Call[T]) (T, error) {
	return queued(ctx, c, claimant{client: who.Name, broadcast: true}, call)
}

func queued[T any](ctx context.Context, c *Client, who claimant, call Call[T]) (result T, err error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	backoff := wait.Backoff{First: 50 * time.Millisecond, Longest: Patience}
	for {
		result, err = takeTurn(ctx, c, who, call)
		if FaultOf(err) != Busy { // a full work queue refuses a call before running it, so trying again is safe
			return result, err
		}
		if interrupted := wait.Sleep(ctx, backoff.Next()); interrupted != nil {
			return result, err
		}
	}
}

type outcome[T any] struct {
	result T
	err    error
}

func takeTurn[T any](ctx context.Context, c *Client, who claimant, call Call[T]) (none T, err error) {
	began := time.Now()
	turn, err := c.queue.wait(ctx, who)
	if err != nil {
		return none, c.gaveUp(err, began, true)
	}
	waited := time.Since(began)
	done := make(chan outcome[T], 1)
	go func() {
		var o outcome[T]
		defer func() { done <- o }()
		defer c.queue.end(turn)
		defer panics.Recover(&o.err)
		o.result, o.err = checkedCall(c, call)
		if o.err == nil {
			c.lastTurn.Store(new(time.Now()))
		}
	}()
	select {
	case o := <-done:
		return o.result, o.err
	case <-ctx.Done():
		mostlyQueued := waited > time.Since(began)/2
		return none, c.gaveUp(ctx.Err(), began, mostlyQueued)
	}
}

// checkedCall keeps a broadcast from a node on another chain, and that node's answers from wallets.
func checkedCall[T any](c *Client, call func(context.Context) (T, error)) (none T, err error) {
	if err := c.recheck(c.life); err != nil {
		return none, err
	}
	result, err := call(c.life)
	if err != nil {
		return result, err
	}
	if err := c.recheck(c.life); err != nil { // the answer may be the first sign that the node has been away
		return none, err
	}
	return result, nil
}

// gaveUp says who kept a caller waiting until its time ran out.
func (c *Client) gaveUp(cause error, began time.Time, queued bool) error {
	if !errors.Is(cause, context.DeadlineExceeded) {
		return cause
	}
	last := c.lastTurn.Load()
	if queued && last != nil && last.After(began) {
		return NewError(Crowded, "too many wallets are waiting for the node at %s (%w)", c.URL(), cause)
	}
	return NewError(Silent, "the node at %s did not answer a wallet's call in time (%w)", c.URL(), cause)
}
