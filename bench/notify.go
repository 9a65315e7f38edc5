package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/testkit/rig"
)

// notifyPatience is when a server is given up on.
const notifyPatience = time.Minute

func (c *rawConn) subscribe(scripts []string) error {
	if err := c.SetDeadline(time.Now().Add(notifyPatience)); err != nil {
		return err
	}
	for _, line := range newLoad("", subscribe, 100, quoted(scripts)).lines {
		if err := c.exchange(line); err != nil {
			return err
		}
	}
	return nil
}

// drain reads until the server falls silent. One that was still taking in the mempool has
// notifications of that waiting, which must not be counted as a block's.
func (c *rawConn) drain() error {
	for {
		if err := c.SetDeadline(time.Now().Add(3 * time.Second)); err != nil {
			return err
		}
		_, err := c.in.ReadSlice('\n')
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return nil
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// awaitNotices reads until so many notifications of a method have come.
func (c *rawConn) awaitNotices(method string, count int) error {
	name := []byte(method)
	for count > 0 {
		line, err := c.in.ReadSlice('\n')
		if err != nil {
			return err
		}
		if bytes.Contains(line, name) {
			count--
		}
	}
	return nil
}

// timeNotices gives the time until so many scripts have been notified, from when the node had
// taken what cause hands it and from when that was sent. The node announces before it replies,
// so the first can be nothing.
func (c *rawConn) timeNotices(count int, cause func() error) (sinceTaken, sinceSent time.Duration, err error) {
	if err := c.SetDeadline(time.Now().Add(notifyPatience)); err != nil {
		return 0, 0, err
	}
	var heard time.Time
	done := make(chan error, 1)
	go func() {
		err := c.awaitNotices(subscribe, count)
		heard = time.Now()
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

// notifyBench measures how soon wallets are told.
type notifyBench struct{ bench *bench }

func (b *bench) notices() notifyBench { return notifyBench{b} }

func (nb notifyBench) notifySuite(ctx context.Context) error {
	t, err := nb.bench.newTown(ctx)
	if err != nil {
		return err
	}
	defer t.Kill()
	return nb.bench.runParts(
		part{"small", func() error { return nb.timeSmallEvents(ctx, t) }},
		part{"full", func() error { return nb.timeFullBlocks(ctx, t) }},
	)
}

func (nb notifyBench) timeSmallEvents(ctx context.Context, t *town) error {
	const payments = 15 // for each server, over all rounds
	contenders := slices.Concat(nb.bench.electrods(usualMemory), nb.bench.peers)
	for _, c := range inTurn(nb.bench.rounds, contenders) {
		if err := nb.timePayments(ctx, c, t, max(1, payments/nb.bench.rounds)); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

// timePayments counts from handing the node each payment and its block, since the
// node's own part is the same for every server and far from nothing beside electrod's.
func (nb notifyBench) timePayments(ctx context.Context, c contender, t *town, count int) error {
	coins, err := t.mint(ctx, count)
	if err != nil {
		return err
	}
	s, err := nb.bench.launch(ctx, c, t.benchNode)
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
	timeEvent := func(event string, cause func() error) error {
		time.Sleep(100*time.Millisecond + rand.N(500*time.Millisecond)) // out of step with any poll
		_, took, err := wallet.timeNotices(1, cause)
		if err == nil {
			nb.bench.results.add(s.name, event+" sent to the node → wallet told", "ms", milliseconds(took))
		}
		return err
	}
	for _, coin := range coins {
		to := t.newOwner()
		payment := pay(coin, to)
		block := t.next([]*wire.MsgTx{payment})
		if err := wallet.subscribe([]string{scriptOf(to)}); err != nil {
			return err
		}
		if err := timeEvent("Payment", func() error { return t.Send(ctx, payment) }); err != nil {
			return err
		}
		if err := timeEvent("Small block", func() error { return t.Submit(ctx, block) }); err != nil {
			return err
		}
	}
	return nil
}

// backlog is the node's mempool, oldest first.
type backlog struct {
	txs     []*wire.MsgTx
	parties []string // each transaction's payer and payee
}

// fill sends payments until there are so many.
func (m *backlog) fill(ctx context.Context, t *town, count int) error {
	coins, err := t.mint(ctx, count-len(m.txs))
	if err != nil {
		return err
	}
	for _, coin := range coins {
		to := t.newOwner()
		payment := pay(coin, to)
		if err := t.Send(ctx, payment); err != nil {
			return err
		}
		m.txs = append(m.txs, payment)
		m.parties = append(m.parties, scriptOf(coin.Owner), scriptOf(to))
	}
	return nil
}

// take removes the oldest transactions.
func (m *backlog) take(count int) []*wire.MsgTx {
	taken := m.txs[:count]
	m.txs = m.txs[count:]
	m.parties = m.parties[2*count:]
	return taken
}

func (nb notifyBench) timeFullBlocks(ctx context.Context, t *town) error {
	var mempool backlog
	for _, c := range nb.bench.everyone() {
		if err := mempool.fill(ctx, t, 50_000); err != nil {
			return err
		}
		err := nb.timeFullBlock(ctx, c, t, &mempool)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			nb.bench.results.note("%s did not get through the full block: %v", c.name, err)
		}
	}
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
		if err := c.Call(&history, getHistory, script); err != nil {
			return err
		}
		if len(history) == 0 {
			return errors.New("the mempool is not loaded")
		}
		return nil
	})
}

func (nb notifyBench) timeFullBlock(ctx context.Context, c contender, t *town, mempool *backlog) error {
	const full = 10_000 // transactions
	s, err := nb.bench.launch(ctx, c, t.benchNode)
	if err != nil {
		return err
	}
	defer s.Kill()
	lastPayee := mempool.parties[len(mempool.parties)-1]
	if err := s.awaitUnconfirmed(ctx, lastPayee); err != nil {
		return err
	}
	wallet, err := dialRaw(s.addr)
	if err != nil {
		return err
	}
	defer wallet.Close()
	if err := wallet.subscribe(mempool.parties); err != nil {
		return err
	}
	s.settle(ctx, 5*time.Second)
	if err := wallet.drain(); err != nil {
		return err
	}
	block := t.next(mempool.take(full))
	took, _, err := wallet.timeNotices(2*full, func() error { return t.Submit(ctx, block) })
	if err != nil {
		return err
	}
	nb.bench.results.add(s.name, "Node takes a full block → 20,000 of 100,000 subscriptions told", "s", took.Seconds())
	return nil
}
