package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/testkit/rig"
)

// notifyPatience is when a server is given up on.
const notifyPatience = time.Minute

func (c *rawConn) subscribe(scripts []string) error {
	err := c.SetDeadline(time.Now().Add(notifyPatience))
	for _, line := range newLoad("", subscribe, 100, quoted(scripts)).lines {
		if err == nil {
			err = c.exchange(line)
		}
	}
	return err
}

// drain reads until the server falls silent. One that was still taking in the mempool has
// notifications of that waiting, which must not be counted as a block's.
func (c *rawConn) drain() error {
	for {
		if err := c.SetDeadline(time.Now().Add(3 * time.Second)); err != nil {
			return err
		}
		if _, err := c.in.ReadSlice('\n'); errors.Is(err, os.ErrDeadlineExceeded) {
			return nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// timeNotices gives the time from the moment that the node has taken what cause
// hands it until so many scripts have been notified. The node announces before
// it replies, so that can be nothing.
func (c *rawConn) timeNotices(count int, cause func() error) (sinceTaken, sinceSent time.Duration, err error) {
	if err := c.SetDeadline(time.Now().Add(notifyPatience)); err != nil {
		return 0, 0, err
	}
	var heard time.Time
	done := make(chan error, 1)
	go func() {
		var err error
		for ; count > 0 && err == nil; heard = time.Now() {
			var line []byte
			if line, err = c.in.ReadSlice('\n'); bytes.Contains(line, []byte(subscribe)) {
				count--
			}
		}
		done <- err
	}()
	sent := time.Now()
	if err := cause(); err != nil {
		return 0, 0, err
	}
	taken := time.Now()
	err = <-done
	return max(heard.Sub(taken), 0), heard.Sub(sent), err
}

func (b *bench) notifySuite(ctx context.Context) error {
	t, err := b.newTown(ctx)
	if err != nil {
		return err
	}
	defer t.Kill()
	for _, c := range b.everyone() {
		if err := b.timeSmallEvents(ctx, c, t); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	var mempool []*wire.MsgTx
	var parties []string // each transaction's payer and payee
	for _, c := range b.everyone() {
		coins, err := t.mint(ctx, 50_000-len(mempool))
		for i := 0; i < len(coins) && err == nil; i++ {
			to := t.newOwner()
			mempool, parties = append(mempool, pay(coins[i], to, 500)), append(parties, scriptOf(coins[i].Owner), scriptOf(to))
			err = t.Send(ctx, mempool[len(mempool)-1])
		}
		if err != nil {
			return err
		}
		const full = 10_000 // of these transactions
		if mined, err := b.timeFullBlock(ctx, c, t, mempool[:full], parties); ctx.Err() != nil {
			return ctx.Err()
		} else if mined {
			mempool, parties = mempool[full:], parties[2*full:]
		} else if err != nil {
			b.results.note("%s did not get through the full block: %v", c.name, err)
		}
	}
	return nil
}

// timeSmallEvents counts from handing the node the payment or block, since the
// node's own part is the same for every server and far from nothing beside electrod's.
func (b *bench) timeSmallEvents(ctx context.Context, c contender, t *town) error {
	const events = 15
	coins, err := t.mint(ctx, events)
	if err != nil {
		return err
	}
	s, err := b.launch(ctx, c, t.benchNode)
	if err != nil {
		return err
	}
	defer s.Stop()
	s.settle(ctx, 5*time.Second)
	wallet, err := dialRaw(s.addr)
	if err != nil {
		return err
	}
	defer wallet.Close()
	var times [2][]float64
	for _, coin := range coins {
		to := t.newOwner()
		payment := pay(coin, to, 500)
		block := t.next([]*wire.MsgTx{payment})
		if err := wallet.subscribe([]string{scriptOf(to)}); err != nil {
			return err
		}
		for i, cause := range []func() error{func() error { return t.Send(ctx, payment) }, func() error { return t.Submit(ctx, block) }} {
			time.Sleep(100*time.Millisecond + rand.N(500*time.Millisecond)) // out of step with any poll
			_, took, err := wallet.timeNotices(1, cause)
			if times[i] = append(times[i], took.Seconds()*1000); err != nil {
				return err
			}
		}
	}
	b.results.add(s.name, "Payment sent to the node → wallet told", "ms", median(times[0]))
	b.results.add(s.name, "Small block sent to the node → wallet told", "ms", median(times[1]))
	return nil
}

// awaitUnconfirmed waits until the server has loaded the mempool, which alone pays script.
func (s *server) awaitUnconfirmed(ctx context.Context, script string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*notifyPatience)
	defer cancel()
	c, err := rig.Dial(s.addr)
	if err != nil {
		return err
	}
	defer c.Close()
	return s.Await(ctx, func() error {
		var history []any
		if err := c.Call(&history, getHistory, script); err != nil || len(history) > 0 {
			return err
		}
		return errors.New("the mempool is not loaded")
	})
}

func (b *bench) timeFullBlock(ctx context.Context, c contender, t *town, txs []*wire.MsgTx, scripts []string) (mined bool, err error) {
	s, err := b.launch(ctx, c, t.benchNode)
	if err != nil {
		return false, err
	}
	defer s.Kill()
	if err := s.awaitUnconfirmed(ctx, scripts[len(scripts)-1]); err != nil {
		return false, err
	}
	wallet, err := dialRaw(s.addr)
	if err != nil {
		return false, err
	}
	defer wallet.Close()
	if err := wallet.subscribe(scripts); err != nil {
		return false, err
	}
	s.settle(ctx, 5*time.Second)
	if err := wallet.drain(); err != nil {
		return false, err
	}
	block := t.next(txs)
	took, _, err := wallet.timeNotices(2*len(txs), func() error { return t.Submit(ctx, block) })
	if err != nil {
		b.results.note("%s did not get through the full block: %v", c.name, err)
	} else {
		b.results.add(s.name, "Node takes a full block → 20,000 of 100,000 subscriptions told", "s", took.Seconds())
	}
	return true, nil
}
