package limits

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"electrod/internal/size"
)

// The budget in these tests is 3,200 bytes: a sixteenth is 200, and a client is heavy above 100.
const budget = 3200

func withMemory(capacity size.Bytes) *Limiter {
	config := roomy()
	config.Memory = capacity
	return newLimiter(config)
}

// holder is a client that has memory before another asks for some.
type holder struct {
	ip      string
	holds   size.Bytes
	stall   func(*Client)
	stalled time.Duration // when the asking begins
}

func TestWhoGivesWayWhenMemoryIsShort(t *testing.T) {
	writing, reading := (*Client).BeginWrite, (*Client).BeginRead
	ended := func(c *Client) {
		c.BeginWrite()
		c.EndWrite()
	}
	crowd := func(h holder) []holder { return slices.Repeat([]holder{h}, 32) }
	const second = time.Second
	for _, c := range []struct {
		name    string
		holders []holder
		asker   string
		asks    size.Bytes
		want    error
		dropped int
		waits   time.Duration // to the nearest 100 ms
	}{
		{"a heavy one leaves an eighth", []holder{{ip: stranger, holds: 2000}}, stranger, 800, nil, 0, 0},
		{"and a byte more waits in vain", []holder{{ip: stranger, holds: 2000}}, stranger, 801, size.ErrShort, 0, 2 * second},
		{"a light one may use that eighth", []holder{{ip: trusted, holds: 2800}}, stranger, 80, nil, 0, 0},
		{"the most there ever is", nil, trusted, 2800, nil, 0, 0},
		{"more than that", []holder{{stranger, 10, writing, 2 * second}}, trusted, 2801, size.ErrNeverFits, 0, 0},
		{"a greedy stranger, for a light one", []holder{{ip: stranger, holds: 3200}}, stranger, 10, nil, 1, 100 * ms},
		{"a greedy proxy's client", []holder{{ip: trusted, holds: 3200}}, trusted, 10, nil, 1, 100 * ms},
		{"but not for a longer request", []holder{{ip: trusted, holds: 3200}}, trusted, 13, size.ErrShort, 0, 2 * second},
		{"but not for a stranger", []holder{{ip: trusted, holds: 3200}}, stranger, 10, size.ErrShort, 0, 2 * second},
		{"nor light trusted ones", crowd(holder{ip: trusted, holds: 100}), trusted, 10, size.ErrShort, 0, 2 * second},
		{"nor those with twice as much", crowd(holder{ip: stranger, holds: 100}), trusted, 50, size.ErrShort, 0, 2 * second},
		{"one that does not read", []holder{{trusted, 2000, writing, 2 * second}}, stranger, 1000, nil, 1, 0},
		{"half a request", []holder{{trusted, 2000, reading, 2 * second}}, stranger, 1000, nil, 1, 0},
		{"a write, once it has stalled", []holder{{trusted, 2000, writing, 500 * ms}}, stranger, 1000, nil, 1, 500 * ms},
		{"a finished write", []holder{{trusted, 2000, ended, 2 * second}}, stranger, 1000, size.ErrShort, 0, 2 * second},
		{"as many as it takes", crowd(holder{trusted, 100, writing, 2 * second}), stranger, 50, nil, 3, 0},
		{
			"a slow link is safe from the heavy", crowd(holder{trusted, 100, writing, 2 * second}),
			trusted, 200, size.ErrShort, 0, 2 * second,
		},
		{"for ten seconds", crowd(holder{trusted, 100, writing, 11 * second}), trusted, 200, nil, 6, 0},
	} {
		inBubble(t, c.name, func(t *testing.T) {
			l := withMemory(budget)
			var clients []*Client
			for _, h := range c.holders {
				client := admit(t, l, h.ip)
				client.account.add(perRequest, h.holds)
				if h.stall != nil {
					time.AfterFunc(time.Minute-h.stalled, func() { h.stall(client) })
				}
				clients = append(clients, client)
			}
			time.Sleep(time.Minute)

			start := time.Now()
			err := admit(t, l, c.asker).Take(c.asks)
			waited := time.Since(start).Round(100 * ms)
			dropped := len(slices.DeleteFunc(clients, func(c *Client) bool { return !c.Dropped() }))
			if !errors.Is(err, c.want) || dropped != c.dropped || waited != c.waits {
				t.Errorf("got %v after %s, with %d dropped", err, waited, dropped)
			}
		})
	}
}

func TestLastingMemoryLeavesRoomForNewcomersAndRequests(t *testing.T) {
	l := withMemory(budget)
	hog := admit(t, l, trusted)
	if !hog.Keep(2400) || hog.Keep(1) {
		t.Fatal("want room for exactly three quarters")
	}
	if admit(t, l, trusted).Keep(200) || !admit(t, l, trusted).Keep(100) || hog.Dropped() {
		t.Error("want a heavy one refused, and a light one let in beside the hog")
	}
	if hog.Take(60) != nil {
		t.Error("the hog cannot even ask")
	}
	for range 60 {
		if !admit(t, l, trusted).Keep(10) {
			t.Fatal("a light client was refused")
		}
	}
	if !hog.Dropped() {
		t.Error("the heaviest has not paid")
	}
	hog.Forget(2400)
	hog.Leave()
	expectUsed(t, l, 700)
}

func TestARequestWaitsForMemoryThatComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := withMemory(budget)
		var served atomic.Int32
		var clients sync.WaitGroup
		for range 8 {
			client := admit(t, l, trusted)
			clients.Go(func() {
				if client.Take(2000) == nil {
					time.Sleep(100 * ms)
					client.Return(2000)
					served.Add(1)
				}
			})
		}
		clients.Wait()
		if served.Load() != 8 {
			t.Errorf("%d of 8 were served", served.Load())
		}
	})
}

func TestOfTwoThatNeedEachOthersMemoryOneIsServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := withMemory(budget)
		first, second := admit(t, l, trusted), admit(t, l, trusted)
		if err := errors.Join(first.Take(1000), second.Take(1000)); err != nil {
			t.Fatal(err)
		}
		result := make(chan error)
		go func() { result <- first.Take(1000) }()
		synctest.Wait()
		start := time.Now()
		if err := second.Take(1000); !errors.Is(err, size.ErrShort) || time.Since(start) > 0 {
			t.Errorf("the second got %v after %s", err, time.Since(start))
		}
		second.Return(1000)
		if admit(t, l, trusted).account.take(1000, toAnswer, nobody) == nil {
			t.Error("a newcomer took what the first waits for")
		}
		if err := <-result; err != nil {
			t.Errorf("the first got %v", err)
		}
	})
}

func TestReserveChargesThePeakUntilTheOutputIsSent(t *testing.T) {
	l := withMemory(size.MiB)
	client := admit(t, l, stranger)
	reserve := func(kib size.Bytes) func() {
		return func() { _ = client.Reserve(kib * size.KiB) }
	}
	for _, step := range []struct {
		do      func()
		usedKiB size.Bytes
	}{
		{client.BeginWork, 48},
		{reserve(16), 48},
		{reserve(100), 148},
		{func() { client.Release(100 * size.KiB) }, 148},
		{reserve(100), 148},
		{reserve(1000), 148},
		{func() { client.Settle(20 * size.KiB) }, 52},
		{client.EndWork, 0},
	} {
		step.do()
		expectUsed(t, l, step.usedKiB*size.KiB)
	}
}

func expectUsed(t *testing.T, l *Limiter, want size.Bytes) {
	t.Helper()
	if l.memory.used != want {
		t.Errorf("%d bytes are in use, want %d", l.memory.used, want)
	}
}

// inBubble runs a subtest on synctest's clock, which moves only while every goroutine waits.
func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}
