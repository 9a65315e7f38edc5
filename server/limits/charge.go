package limits

import (
	"errors"
	"time"

	"electrod/internal/size"
	"electrod/internal/wait"
)

const (
	// workCost is a working goroutine's stack and buffers. It covers the first freeReserve bytes of Reserve.
	workCost    = 48 * size.KiB
	freeReserve = 16 * size.KiB

	// memoryPatience is how long a request waits for memory. With the node's own, it is about what wallets allow.
	memoryPatience = 2 * time.Second
	// greedPatience is how long a light client waits for a greedy one to be refused, before it has that one dropped.
	greedPatience = 50 * time.Millisecond
)

// Keep charges for memory that lasts as long as the client likes, or reports that there is none. It never waits.
func (c *Client) Keep(amount size.Bytes) bool {
	return c.account.take(amount, toKeep, theStalledOrGreedy) == nil
}

// KeepAnyway is Keep for a small amount that is in use already.
func (c *Client) KeepAnyway(amount size.Bytes) { c.account.add(perConnection, amount) }

// Forget undoes Keep.
func (c *Client) Forget(amount size.Bytes) { c.account.add(perConnection, -amount) }

// Take charges for a request that is being read. It may wait, and fails with one of package size's errors.
func (c *Client) Take(amount size.Bytes) error {
	err := c.account.take(amount, toAnswer, theStalled)
	if errors.Is(err, size.ErrShort) {
		c.EndRead() // the wait is not the client's doing
		return c.awaitMemory(amount, toAnswer)
	}
	return err
}

// TakeIfSpare is Take for a request that could as well be left unread. It neither waits nor costs anyone else.
func (c *Client) TakeIfSpare(amount size.Bytes) bool {
	return c.account.take(amount, toQueue, nobody) == nil
}

// Return undoes Take and TakeIfSpare.
func (c *Client) Return(amount size.Bytes) {
	if amount > 0 {
		c.account.add(perRequest, -amount)
	}
}

// BeginWork charges for the goroutine that will work for the client, until EndWork. Work is what frees
// memory, so if waiting brings none it goes ahead all the same.
func (c *Client) BeginWork() {
	err := c.account.take(workCost, toStartWork, theStalled)
	if err != nil {
		c.beforePause()
		err = c.awaitMemory(workCost, toStartWork)
	}
	if err != nil {
		c.account.add(perRequest, workCost)
	}
}

// EndWork gives back what BeginWork and Reserve took.
func (c *Client) EndWork() {
	c.Settle(0)
	c.Return(workCost)
}

// Reserve implements query.Meter.
func (c *Client) Reserve(amount size.Bytes) error {
	const step = 16 * size.KiB
	lacking := c.needed + amount - freeReserve - c.reserved
	if lacking > 0 {
		lacking = max(lacking, step)
		err := c.account.take(lacking, toAnswer, theStalled)
		if errors.Is(err, size.ErrShort) {
			c.BeforeWait()
			c.offTheClock(func() { err = c.awaitMemory(lacking, toAnswer) })
		}
		if err != nil {
			return err
		}
		c.reserved += lacking
	}
	c.needed += amount
	return nil
}

// Release implements query.Meter. The memory stays the client's, for its next Reserve, until Settle.
func (c *Client) Release(amount size.Bytes) { c.needed -= amount }

// Settle replaces all that was reserved by the length of the output, which exists and so cannot be refused.
func (c *Client) Settle(output size.Bytes) {
	c.needed = output
	charge := max(0, output-freeReserve)
	if charge != c.reserved {
		c.account.add(perRequest, charge-c.reserved)
		c.reserved = charge
	}
}

func (c *Client) awaitMemory(amount size.Bytes, p purpose) error {
	err := size.ErrShort
	if c.account.beginWait() {
		err = c.retry(amount, p)
		c.account.endWait()
	}
	if errors.Is(err, size.ErrShort) {
		c.Warn("memory for clients is short, so requests are refused; raise memory if these are your wallets")
	}
	return err
}

// retry polls, which spares every return of memory the waking of all who wait.
func (c *Client) retry(amount size.Bytes, p purpose) error {
	backoff := wait.Backoff{First: 2 * time.Millisecond, Longest: 50 * time.Millisecond}
	start := time.Now()
	for time.Since(start) < memoryPatience {
		if err := wait.Sleep(c.ctx, backoff.Next()); err != nil {
			return err
		}
		may := theStalled
		switch {
		case c.account.budget.justSearched():
			may = nobody
		case time.Since(start) >= greedPatience:
			may = theStalledOrGreedy
		}
		err := c.account.take(amount, p, may)
		if !errors.Is(err, size.ErrShort) {
			return err
		}
	}
	return size.ErrShort
}
