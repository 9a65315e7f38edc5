package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
	"time"

	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
)

// crowdBench measures a server beside many or greedy clients.
type crowdBench struct{ bench *bench }

func (b *bench) crowds() crowdBench { return crowdBench{b} }

// crowdSuite uses a chain of its own, with just the histories that it needs.
func (cb crowdBench) crowdSuite(ctx context.Context) error {
	t, err := cb.bench.newTown(ctx)
	if err != nil {
		return err
	}
	defer t.Kill()
	return cb.bench.runParts(
		part{"hogs", func() error { return cb.hogsPart(ctx, t) }},
		part{"idlers", func() error { return cb.idlersPart(ctx, t) }},
		part{"million", func() error { return cb.millionPart(ctx, t) }},
	)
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
	question := requestLine(getHistory, strconv.Quote(scriptOf(unusedOwner)))
	for {
		start := time.Now()
		if err := wallet.SetDeadline(start.Add(30 * time.Second)); err != nil {
			return 0, err
		}
		if err := wallet.exchange(question); err != nil {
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

func (cb crowdBench) hogsPart(ctx context.Context, t *town) error {
	busy, err := t.deepen(ctx, 1800)
	if err != nil {
		return err
	}
	for _, c := range cb.bench.everyone() {
		if err := cb.withstandHogs(ctx, c, t, busy); err != nil {
			cb.bench.results.note("%s did not withstand the clients that never read: %v", c.name, err)
		}
	}
	return ctx.Err()
}

func (cb crowdBench) withstandHogs(ctx context.Context, c contender, t *town, busy chaingen.Owner) error {
	s, err := cb.bench.launch(ctx, c, t.benchNode)
	if err != nil {
		return err
	}
	defer s.Kill()
	s.settle(ctx, 5*time.Second)
	before := s.memory()
	peak := before
	request := requestLine(getHistory, strconv.Quote(scriptOf(busy)))
	requests := bytes.Repeat(request, 5000)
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
			peak = max(peak, s.memory())
		}
		return nil
	})
	if err != nil {
		return err
	}
	cb.bench.results.add(s.name, "Memory added by 8 clients that never read", "MiB", mib(peak-before))
	cb.bench.results.add(s.name, "Another wallet's slowest reply meanwhile", "ms", milliseconds(slowest))
	return nil
}

func (cb crowdBench) idlersPart(ctx context.Context, t *town) error {
	for _, secure := range []bool{false, true} {
		for _, c := range cb.bench.electrods(usualMemory) {
			if err := cb.holdIdlers(ctx, c, t, secure); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
	}
	return nil
}

func (cb crowdBench) holdIdlers(ctx context.Context, c contender, t *town, secure bool) error {
	const idlers = 10_000
	tlsAddr := rig.FreeAddr()
	s, err := cb.bench.launch(ctx, c.with("--listen.tls", tlsAddr), t.benchNode)
	if err != nil {
		return err
	}
	defer s.Kill()
	name := "An idle connection, of 10,000"
	dial := func() (net.Conn, error) { return net.Dial("tcp", s.addr) }
	if secure {
		name += ", with TLS"
		dial = func() (net.Conn, error) { return tls.Dial("tcp", tlsAddr, &tls.Config{InsecureSkipVerify: true}) }
	}
	s.settle(ctx, 5*time.Second)
	before := s.memory()
	for range idlers {
		conn, err := dial()
		if err != nil {
			return err
		}
		defer conn.Close()
		idler := rawConn{conn, bufio.NewReader(conn)}
		if err := idler.exchange([]byte(greeting)); err != nil {
			return err
		}
	}
	s.settle(ctx, 5*time.Second)
	cb.bench.results.add(s.name, name, "kB", float64(s.memory()-before)/1000/idlers)
	return nil
}

func (cb crowdBench) millionPart(ctx context.Context, t *town) error {
	owner, err := t.deepen(ctx, 1_000_000)
	if err != nil {
		return err
	}
	for _, c := range inTurn(cb.bench.rounds, cb.bench.electrods(usualMemory)) {
		if err := cb.serveAMillion(ctx, c, t, owner); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

// serveAMillion asks about an owner with a million transactions and coins.
func (cb crowdBench) serveAMillion(ctx context.Context, c contender, t *town, owner chaingen.Owner) error {
	s, err := cb.bench.launch(ctx, c.with("--index.undo-blocks", "2"), t.benchNode)
	if err != nil {
		return err
	}
	defer s.Stop()
	whale, err := dialRaw(s.addr)
	if err != nil {
		return err
	}
	defer whale.Close()
	record := func(name string, took time.Duration) {
		cb.bench.results.add(s.name, "A million-entry script: "+name, "ms", milliseconds(took))
	}
	script := strconv.Quote(scriptOf(owner))
	calls := []struct{ name, method, params string }{
		{"subscribing", subscribe, script},
		{"its whole history", getHistory, script},
		{"`listunspent`", listUnspent, script},
		{"one block of history", getHistory, fmt.Sprintf("%s,%d,%d", script, t.height-50, t.height-49)},
	}
	payment := pay(t.takeReward(), owner)
	slowest, err := bystand(s.addr, func() error {
		for _, call := range calls {
			start := time.Now()
			if err := whale.exchange(requestLine(call.method, call.params)); err != nil {
				return err
			}
			record(call.name, time.Since(start))
		}
		_, took, err := whale.timeNotices(1, func() error { return t.Send(ctx, payment) })
		if err == nil {
			record("told of a new payment", took)
		}
		return err
	})
	if err == nil {
		record("another wallet's slowest reply", slowest)
	}
	return err
}
