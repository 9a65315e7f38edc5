package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
)

// crowdSuite uses chains of its own, with just the histories that it needs.
func (b *bench) crowdSuite(ctx context.Context) error {
	t, err := b.newTown(ctx)
	if err != nil {
		return err
	}
	defer t.Kill()
	busy, err := t.deepen(ctx, 1800)
	if err != nil {
		return err
	}
	for _, c := range b.everyone() {
		if err := b.withstandHogs(ctx, c, t, busy); err != nil {
			b.results.note("%s did not withstand the clients that never read: %v", c.name, err)
		}
	}
	if err := b.holdIdlers(ctx, t); err != nil {
		return err
	}
	return b.serveAMillion(ctx, t)
}

// deepen gives a new owner a history of so many transactions, each of which leaves it a coin.
func (t *town) deepen(ctx context.Context, entries int) (chaingen.Owner, error) {
	owner, coin := t.newOwner(), t.rewards[0]
	t.rewards = t.rewards[1:]
	for entries > 0 {
		txs := make([]*wire.MsgTx, min(entries, 6500))
		for i := range txs {
			txs[i] = chaingen.Spend([]chaingen.Coin{coin}, coin.Owner.Pay(coin.Value-1000), owner.Pay(1000))
			coin = chaingen.CoinOf(txs[i], 0, coin.Owner)
		}
		if entries -= len(txs); ctx.Err() != nil {
			return 0, ctx.Err()
		}
		if err := t.Submit(ctx, t.next(txs)); err != nil {
			return 0, err
		}
	}
	return owner, nil
}

// bystand has a wallet ask about a script again and again while during runs, and gives its slowest reply.
func bystand(addr string, during func() error) (slowest time.Duration, err error) {
	wallet, err := dialRaw(addr)
	if err != nil {
		return 0, err
	}
	defer wallet.Close()
	done := make(chan error, 1)
	go func() { done <- during() }()
	question := newLoad("", getHistory, 1, quoted([]string{scriptOf(unusedOwner)})).lines[0]
	for {
		start := time.Now()
		if err := errors.Join(wallet.SetDeadline(start.Add(30*time.Second)), wallet.exchange(question)); err != nil {
			return 0, err
		}
		slowest = max(slowest, time.Since(start))
		select {
		case err := <-done:
			return slowest, err
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func (b *bench) withstandHogs(ctx context.Context, c contender, t *town, busy chaingen.Owner) error {
	s, err := b.launch(ctx, c, t.benchNode)
	if err != nil {
		return err
	}
	defer s.Kill()
	s.settle(ctx, 5*time.Second)
	before, peak := s.memory("VmRSS"), size.Bytes(0)
	requests := bytes.Repeat(newLoad("", getHistory, 1, quoted([]string{scriptOf(busy)})).lines[0], 5000)
	slowest, err := bystand(s.addr, func() error {
		for range connections {
			hog, err := dialRaw(s.addr)
			if err != nil {
				return err
			}
			defer hog.Close()
			go func() { _, _ = hog.Write(requests) }() // until the server stops reading, or hog is closed
		}
		for range 100 {
			time.Sleep(100 * time.Millisecond)
			peak = max(peak, s.memory("VmRSS"))
		}
		return nil
	})
	if err == nil {
		b.results.add(s.name, "Memory added by 8 clients that never read", "MiB", mib(peak-before))
		b.results.add(s.name, "Another wallet's slowest reply meanwhile", "ms", slowest.Seconds()*1000)
	}
	return err
}

func (b *bench) holdIdlers(ctx context.Context, t *town) error {
	const idlers = 10_000
	for _, secure := range []bool{false, true} {
		tlsAddr := rig.FreeAddr()
		s, err := b.launch(ctx, b.electrod.with("--listen.tls", tlsAddr), t.benchNode)
		if err != nil {
			return err
		}
		defer s.Kill()
		s.settle(ctx, 5*time.Second)
		before := s.memory("VmRSS")
		conns := make([]net.Conn, 0, idlers)
		for len(conns) < idlers && err == nil {
			var conn net.Conn
			if secure {
				conn, err = tls.Dial("tcp", tlsAddr, &tls.Config{InsecureSkipVerify: true})
			} else {
				conn, err = net.Dial("tcp", s.addr)
			}
			if err == nil {
				conns = append(conns, conn)
				err = (&rawConn{conn, bufio.NewReader(conn)}).exchange([]byte(greeting))
			}
		}
		s.settle(ctx, 5*time.Second)
		if err == nil {
			b.results.note("%d idle connections, tls=%v: %.1f kB each.", idlers, secure, float64(s.memory("VmRSS")-before)/1000/idlers)
		}
		for _, conn := range conns {
			_ = conn.Close()
		}
		if s.Kill(); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) serveAMillion(ctx context.Context, t *town) error {
	owner, err := t.deepen(ctx, 1_000_000)
	if err != nil {
		return err
	}
	s, err := b.launch(ctx, b.electrod.with("--index.undo-blocks", "2"), t.benchNode)
	if err != nil {
		return err
	}
	defer s.Stop()
	whale, err := dialRaw(s.addr)
	if err != nil {
		return err
	}
	defer whale.Close()
	script, report := `"`+scriptOf(owner)+`"`, "A script with a million transactions and coins:"
	slowest, err := bystand(s.addr, func() error {
		for _, call := range [][3]string{
			{"subscribe", subscribe, script}, {"whole history", getHistory, script}, {"listunspent", "blockchain.scripthash.listunspent", script},
			{"one block of history", getHistory, fmt.Sprintf("%s,%d,%d", script, t.height-50, t.height-49)},
		} {
			start := time.Now()
			if err := whale.exchange(newLoad("", call[1], 1, call[2:]).lines[0]); err != nil {
				return err
			}
			report += fmt.Sprintf(" %s %.0f ms;", call[0], time.Since(start).Seconds()*1000)
		}
		_, took, err := whale.timeNotices(1, func() error { return t.Send(ctx, pay(t.rewards[0], owner, 500)) })
		report += fmt.Sprintf(" told of a new payment in %.0f ms;", took.Seconds()*1000)
		return err
	})
	if err == nil {
		b.results.note("%s another wallet's slowest reply %.0f ms.", report, slowest.Seconds()*1000)
	}
	return err
}
