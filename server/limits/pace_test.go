package limits

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"
)

// These tests run on synctest's clock, where a sleep stands for work and takes exactly its time.

const ms = time.Millisecond

// request does pieces of work for a client, and returns how long that took with its pauses.
func request(t *testing.T, c *Client, pieces ...time.Duration) time.Duration {
	start := time.Now()
	c.StartClock()
	defer c.StopClock()
	for _, piece := range pieces {
		if err := c.Yield(); err != nil {
			t.Error(err)
		}
		time.Sleep(piece)
	}
	return time.Since(start)
}

func withOneCore(config Config) *Limiter {
	l := newLimiter(config)
	l.cores = semaphore.NewWeighted(1)
	return l
}

// tightShare earns a millisecond of work in four, and saves up two at most.
func tightShare() Config {
	config := quarterShare()
	config.WorkBurst = 2 * ms
	return config
}

func TestAClientOverItsShareIsPaused(t *testing.T) {
	for _, c := range []struct {
		name, ip string
		pieces   []time.Duration
		want     time.Duration
	}{
		{"under a quantum", stranger, []time.Duration{2 * ms, 2 * ms, 2 * ms}, 6 * ms},
		{"a debt of 4 ms takes 16", stranger, []time.Duration{6 * ms, ms}, 23 * ms},
		{"trusted", trusted, []time.Duration{6 * ms, ms}, 7 * ms},
	} {
		inBubble(t, c.name, func(t *testing.T) {
			took := request(t, admit(t, newLimiter(tightShare()), c.ip), c.pieces...)
			if took != c.want {
				t.Errorf("took %s, want %s", took, c.want)
			}
		})
	}
}

func TestAPauseSendsOutputFirstAndIsNotWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(tightShare())
		request(t, admit(t, l, stranger), 102*ms)

		client := admit(t, l, stranger)
		start := time.Now()
		var flushed []time.Duration
		client.BeforePause(func() { flushed = append(flushed, time.Since(start)) })
		first := request(t, client, 0)
		second := request(t, client, 0)
		if first != 400*ms || second != 0 || !slices.Equal(flushed, []time.Duration{0}) {
			t.Errorf("the requests took %s and %s, with output sent at %v", first, second, flushed)
		}
	})
}

// occupyCore makes a client heavy, and leaves it holding a core.
func occupyCore(t *testing.T, c *Client) {
	c.StartClock()
	time.Sleep(quantum)
	if err := c.Yield(); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyHeavyClientsWaitForACore(t *testing.T) {
	for _, c := range []struct {
		name         string
		worked, rest time.Duration
		release      func(*Client) // of the only core, after a second
		want         time.Duration
	}{
		{"light", 4 * ms, 0, (*Client).StopClock, 0},
		{"heavy", 5 * ms, 0, (*Client).StopClock, time.Second},
		{"heavy, and rested", 5 * ms, 51 * ms, (*Client).StopClock, 0},
		{"behind one that turns to the node", 5 * ms, 0, (*Client).BeforeWait, time.Second},
	} {
		inBubble(t, c.name, func(t *testing.T) {
			l := withOneCore(roomy())
			hog := admit(t, l, stranger)
			occupyCore(t, hog)
			client := admit(t, l, neighbour)
			request(t, client, c.worked)
			time.Sleep(c.rest)
			go func() {
				time.Sleep(time.Second)
				c.release(hog)
			}()
			took := request(t, client, 0)
			if took != c.want {
				t.Errorf("waited %s, want %s", took, c.want)
			}
			time.Sleep(time.Second)
		})
	}
}

func TestAnAddressHasOnePlaceInTheQueueForCores(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := withOneCore(roomy())
		hog := admit(t, l, trusted)
		occupyCore(t, hog)
		served := make(chan string, 4)
		var clients sync.WaitGroup
		for _, ip := range []string{stranger, stranger, stranger, neighbour} {
			client := admit(t, l, ip)
			request(t, client, quantum)
			clients.Go(func() {
				request(t, client, ms)
				served <- ip
			})
			synctest.Wait()
		}
		hog.StopClock()
		clients.Wait()
		order := []string{<-served, <-served, <-served, <-served}
		if !slices.Equal(order, []string{stranger, neighbour, stranger, stranger}) {
			t.Errorf("served %v", order)
		}
	})
}

func TestADroppedClientStopsWaiting(t *testing.T) {
	for _, c := range []struct {
		name, hog string
		config    Config
	}{
		{"for its debt", trusted, tightShare()},
		{"for its address's turn", stranger, roomy()},
		{"for a core", neighbour, roomy()},
	} {
		inBubble(t, c.name, func(t *testing.T) {
			l := withOneCore(c.config)
			hog := admit(t, l, c.hog)
			occupyCore(t, hog)
			client := admit(t, l, stranger)
			request(t, client, time.Second)

			start := time.Now()
			time.AfterFunc(ms, client.Drop)
			client.StartClock()
			err := client.Yield()
			client.StopClock()
			if !errors.Is(err, context.Canceled) || time.Since(start) != ms {
				t.Errorf("Yield returned %v after %s", err, time.Since(start))
			}

			// It has kept neither a core nor the turn: this would wait for ever.
			hog.StopClock()
			request(t, admit(t, l, stranger), quantum, 0)
		})
	}
}

func TestAClientThatWaitsForTheDiskHoldsNoCore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := withOneCore(roomy())
		for range diskPlaces {
			reader := admit(t, l, trusted)
			occupyCore(t, reader)
			if err := reader.YieldToDisk(); err != nil {
				t.Fatal(err)
			}
		}
		last := admit(t, l, trusted)
		occupyCore(t, last)
		time.AfterFunc(time.Second, last.Drop)
		if err := last.YieldToDisk(); err == nil {
			t.Error("the disk has a place too many")
		}
	})
}
