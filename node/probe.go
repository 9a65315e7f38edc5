package node

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"electrod/internal/wait"
)

// These say how a node that is slow to answer is watched.
const (
	// aliveEvery is how often it is asked for a sign of life.
	aliveEvery = time.Second
	// BusyPatience is how long it counts as busy, and not as away. A small board can take minutes to write its coins.
	BusyPatience = 10 * time.Minute
)

// Probe is Status for telling a busy node from an absent one. Status waits for the node's main lock, which the node
// holds while it connects a block or writes its coins. Meanwhile Probe calls busy at each sign of life, and gives up
// once one takes longer than patience.
func (c *Client) Probe(ctx context.Context, patience time.Duration, busy func()) (Status, error) {
	var watching sync.WaitGroup
	defer watching.Wait()
	asking, giveUp := context.WithCancel(ctx)
	defer giveUp()
	watching.Go(func() {
		defer giveUp()
		for wait.Sleep(asking, min(aliveEvery, patience/3)) == nil && c.conn.isAlive(asking, patience) {
			busy()
		}
	})

	at, err := c.Status(asking)
	switch {
	case errors.Is(err, context.Canceled) && ctx.Err() == nil:
		return at, c.conn.fail(Silent, "sent nothing for %s", patience)
	case FaultOf(err) == Busy:
		busy()
	}
	return at, err
}

// isAlive asks for a path that the node does not have. Core refuses that with no lock and no worker thread, whereas
// even uptime waits behind the calls that hold all the workers.
func (c *conn) isAlive(ctx context.Context, patience time.Duration) bool {
	x := exchange{c.endpoint.Load(), "a sign of life", patience}
	req, err := http.NewRequest(http.MethodGet, x.to.URL+"/electrod-probe", http.NoBody)
	if err != nil {
		return false
	}
	alive := false
	_ = c.do(ctx, x, req, func(resp *http.Response) error {
		alive = resp.StatusCode < http.StatusInternalServerError // a proxy that has lost the node gives those
		return nil
	})
	return alive
}
