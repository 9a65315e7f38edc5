package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"electrod/internal/chain"
)

// slowNode takes its time over each call, on synctest's clock.
type slowNode struct {
	*Client
	started chan string
}

func newSlowNode(t *testing.T) slowNode {
	n := slowNode{New(Options{Network: chain.Regtest}), make(chan string, 1000)}
	t.Cleanup(n.Close)
	return n
}

func (n slowNode) call(ctx context.Context, who claimant, name string, takes time.Duration) error {
	_, err := queued(ctx, n.Client, who, func(ctx context.Context) (any, error) {
		n.started <- name
		select {
		case <-time.After(takes):
		case <-ctx.Done():
		}
		return nil, nil
	})
	return err
}

// flood queues calls, one after another.
func (n slowNode) flood(ctx context.Context, who claimant, name string, count int, takes time.Duration) {
	for range count {
		go func() { _ = n.call(ctx, who, name, takes) }()
		synctest.Wait()
	}
}

func (n slowNode) order() (names []string) {
	synctest.Wait()
	for len(n.started) > 0 {
		names = append(names, <-n.started)
	}
	return names
}

const blockTime = 200 * time.Millisecond

func TestAGreedyClientLeavesTheOthersATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newSlowNode(t)
		n.flood(t.Context(), claimant{client: "greedy"}, "", 100, blockTime)
		began := time.Now()
		check(t, n.call(t.Context(), claimant{client: "wallet"}, "", 0))
		if waited := time.Since(began); waited != 0 {
			t.Errorf("waited %s", waited)
		}
	})
}

func TestClientsTakeTurnsAndBroadcastsGoFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newSlowNode(t)
		for i := range callsAtOnce { // the first to end leaves one turn for all that follow
			n.flood(t.Context(), claimant{client: fmt.Sprint(i)}, "", 1, time.Duration(1+i)*time.Second)
		}
		n.order()
		n.flood(t.Context(), claimant{client: "a"}, "a", 4, time.Millisecond)
		n.flood(t.Context(), claimant{client: "b"}, "b", 2, time.Millisecond)
		n.flood(t.Context(), claimant{client: "c", broadcast: true}, "broadcast", 1, time.Millisecond)
		time.Sleep(1500 * time.Millisecond)
		want := []string{"broadcast", "a", "b", "a", "b", "a", "a"}
		if got := n.order(); !slices.Equal(got, want) {
			t.Errorf("the order was %v, want %v", got, want)
		}
	})
}

func TestAFloodOfBroadcastsStarvesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newSlowNode(t)
		for i := range 50 {
			n.flood(t.Context(), claimant{client: fmt.Sprint(i), broadcast: true}, "", 2, time.Second)
		}
		check(t, n.call(t.Context(), claimant{client: "wallet"}, "", blockTime))
	})
}

func TestTheBoundHoldsWhenCallersGiveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newSlowNode(t)
		for i := range 100 {
			ctx, giveUp := context.WithCancel(t.Context())
			time.AfterFunc(time.Millisecond, giveUp)
			if err := n.call(ctx, claimant{client: fmt.Sprint(i)}, "", time.Minute); !errors.Is(err, context.Canceled) {
				t.Fatalf("call %d: %v", i, err)
			}
		}
		time.Sleep(time.Hour)
		if got := len(n.order()); got != callsAtOnce {
			t.Errorf("%d calls reached the node", got)
		}
		check(t, n.call(t.Context(), claimant{}, "", 0))
	})
}

func TestACallThatRunsOutOfTimeSaysWhoKeptItWaiting(t *testing.T) {
	for takes, want := range map[time.Duration]Fault{time.Second: Crowded, time.Hour: Silent} {
		synctest.Test(t, func(t *testing.T) {
			n := newSlowNode(t)
			n.flood(t.Context(), claimant{}, "", 100, takes)
			wantFault(t, n.call(t.Context(), claimant{}, "", takes), want, "deadline exceeded")
		})
	}
}
