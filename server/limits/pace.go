package limits

import (
	"runtime"
	"time"

	"golang.org/x/sync/semaphore"

	"electrod/internal/wait"
)

const (
	// quantum is how long a client is worked for before it lets others go first.
	quantum = 5 * time.Millisecond
	// restAfter is the pause after which a client's earlier work no longer makes it heavy.
	restAfter = 10 * quantum
	// diskPlaces is about how many reads a slow disk serves at once.
	diskPlaces = 8
)

// pace times the work for a client. Cost is measured, not estimated: it is the time
// spent on the client, waiting for the disk and the node included.
//
// A client that has had a quantum of work is heavy, and from then on needs one
// of the limiter's cores, or a place at the disk. Those go round in order of asking,
// and each stranger's address has one turn however many connections it opens.
type pace struct {
	startedAt time.Time     // when the clock was started, moved on by any time off the clock
	stoppedAt time.Time     // when it was last stopped
	worked    time.Duration // in this quantum, before startedAt
	heavy     bool
	place     *semaphore.Weighted // the cores or the disk, while it has one of them
	mayOwe    bool                // the address may be over its share
}

// BeforePause sets what to call before the work pauses, to send any output that
// was held back. Set it before the first StartClock.
func (c *Client) BeforePause(do func()) { c.beforePause = do }

// StartClock begins to count time as work for the client.
func (c *Client) StartClock() {
	p := &c.pace
	p.startedAt = time.Now()
	if p.startedAt.Sub(p.stoppedAt) > restAfter {
		p.worked = 0
		p.heavy = false
	}
	p.mayOwe = !c.addr.trusted
}

// StopClock charges the time since StartClock to the client's address, and gives up its core.
func (c *Client) StopClock() {
	p := &c.pace
	p.stoppedAt = time.Now()
	work := p.stoppedAt.Sub(p.startedAt)
	p.worked += work
	c.worked.Add(int64(work))
	c.leavePlace()
	c.limiter.quotas.charge(c.addr, work, p.stoppedAt)
}

// ChargeBackground books work that was done off the clock, and says how long the next must wait. Any goroutine may call
// it.
func (c *Client) ChargeBackground(work time.Duration) time.Duration {
	c.worked.Add(int64(work))
	return c.limiter.quotas.charge(c.addr, work, time.Now())
}

// Yield implements query.Meter. It fails once the client is dropped.
func (c *Client) Yield() error { return c.yield(c.limiter.cores) }

// YieldToDisk implements query.Meter.
func (c *Client) YieldToDisk() error { return c.yield(c.limiter.disk) }

func (c *Client) yield(place *semaphore.Weighted) error {
	p := &c.pace
	if p.worked+time.Since(p.startedAt) >= quantum {
		c.endQuantum()
	}
	if p.mayOwe {
		p.mayOwe = false
		c.waitOutDebt()
	}
	if p.heavy && p.place != place {
		c.leavePlace()
		c.offTheClock(func() { c.takePlace(place) })
	}
	return c.ctx.Err()
}

// BeforeWait implements query.Meter.
func (c *Client) BeforeWait() {
	c.leavePlace()
	c.offTheClock(c.beforePause)
}

func (c *Client) endQuantum() {
	c.StopClock()
	c.beforePause()
	runtime.Gosched()
	c.StartClock()
	c.pace.worked = 0
	c.pace.heavy = true
}

func (c *Client) waitOutDebt() {
	pause := c.limiter.quotas.charge(c.addr, 0, c.pace.startedAt)
	if pause <= 0 {
		return
	}
	c.Warn("slowing a client that is over limits.work_share")
	c.offTheClock(func() {
		c.beforePause()
		_ = wait.Sleep(c.ctx, pause) // Yield reports the context's error
	})
}

func (c *Client) offTheClock(pause func()) {
	start := time.Now()
	pause()
	c.pace.startedAt = c.pace.startedAt.Add(time.Since(start))
}

// takePlace returns without one if the client is dropped.
func (c *Client) takePlace(place *semaphore.Weighted) {
	if !c.takeTurn() {
		return
	}
	if err := place.Acquire(c.ctx, 1); err != nil {
		c.endTurn()
		return
	}
	c.pace.place = place
}

func (c *Client) leavePlace() {
	if c.pace.place == nil {
		return
	}
	c.pace.place.Release(1)
	c.pace.place = nil
	c.endTurn()
}

// takeTurn waits for the address's one turn.
func (c *Client) takeTurn() bool {
	if c.addr.trusted {
		return true
	}
	select {
	case c.addr.turn <- struct{}{}:
		return true
	case <-c.ctx.Done():
		return false
	}
}

func (c *Client) endTurn() {
	if !c.addr.trusted {
		<-c.addr.turn
	}
}
