package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"electrod/internal/size"
	"electrod/internal/testkit/rig"
)

var soakTime = flag.Duration("soak", 20*time.Minute, "how long the soak suite runs")

// What electrod must keep to throughout a soak.
const (
	soakMemory  = 256 * size.MiB
	readLimit   = 250 * time.Millisecond // for 99% of a plain wallet's index reads
	healthLimit = 5 * time.Second        // after which a health check counts as unanswered
)

// soakPorts are the addresses that electrod listens on.
type soakPorts struct{ tcp, tls, ws, http string }

// soakSuite fails if electrod breaks one of its promises. Every client comes from loopback, as Tor's do, so no
// quota holds it back.
func (b *bench) soakSuite(ctx context.Context) error {
	node, err := b.startSoakNode(ctx)
	if err != nil {
		return err
	}
	defer node.close()
	ports := soakPorts{tls: rig.FreeAddr(), ws: rig.FreeAddr(), http: rig.FreeAddr()}
	electrod := b.builds[0].contender("serve", littleMemory)
	electrod.args = func(dir, addr string, node *benchNode) ([]string, error) {
		own := []string{"serve", "--data-dir", dir, "--memory", littleMemory, "--listen.tcp", addr}
		others := []string{"--listen.tls", ports.tls, "--listen.ws", ports.ws, "--listen.http", ports.http}
		return slices.Concat(own, others, node.Flags()), nil
	}
	s, err := b.launch(ctx, electrod, node.throughProxy())
	if err != nil {
		return err
	}
	defer s.Kill()
	ports.tcp = s.addr
	err = b.soak(ctx, s, ports, node)
	if err != nil {
		log := s.Log()
		return fmt.Errorf("%w\nThe end of its log:\n%s", err, log[max(0, len(log)-4000):])
	}
	return nil
}

func (b *bench) soak(ctx context.Context, s *server, ports soakPorts, node *soakNode) error {
	wallet, err := openSoakWallet(ports.tcp, node)
	if err != nil {
		return err
	}
	defer wallet.close()
	crowd := slices.DeleteFunc(newCrowd(ports, node), func(g *gang) bool { return !b.only.MatchString(g.name) })
	var health latencies

	running, cancel := context.WithTimeout(ctx, *soakTime)
	defer cancel()
	group, running := errgroup.WithContext(running)
	group.Go(func() error { return node.misbehave(ctx, running) })
	group.Go(func() error { return repeat(running, 20*time.Millisecond, wallet.readIndex) })
	group.Go(func() error { return repeat(running, 500*time.Millisecond, wallet.fetchTx) })
	group.Go(func() error { return repeat(running, 500*time.Millisecond, wallet.visitAsNewcomer) })
	group.Go(func() error {
		return repeat(running, 100*time.Millisecond, func() error { return checkHealth(ports.http, &health) })
	})
	for _, g := range crowd {
		group.Go(func() error { return g.run(running) })
	}
	err = errors.Join(group.Wait(), ctx.Err())
	if err == nil {
		err = wallet.awaitPayments(ctx, s)
	}

	b.results.add(s.name, "Soak: peak memory, of 256", "MiB", mib(s.peakMemory()))
	b.results.add(s.name, "Soak: a wallet's index reads, median", "ms", milliseconds(wallet.reads.percentile(50)))
	b.results.add(s.name, "Soak: 99% of them within", "ms", milliseconds(wallet.reads.percentile(99)))
	b.results.add(s.name, "Soak: the slowest", "ms", milliseconds(wallet.reads.percentile(100)))
	b.results.add(s.name, "Soak: the slowest health check", "ms", milliseconds(health.percentile(100)))
	b.results.note("The wallet made %d index reads and was paid %d times. It got %d transactions, and %d errors for them.",
		len(wallet.reads), len(node.payments()), wallet.fetched, wallet.unfetched)
	b.results.note("Of wallets that came meanwhile, %d were served and %d were turned away.",
		wallet.welcomed, wallet.turnedAway)
	b.results.note("Visits of the crowd: %s.", describeVisits(crowd))
	if s.peakMemory() > soakMemory {
		err = errors.Join(err, fmt.Errorf("electrod took %s, over its %s", s.peakMemory(), soakMemory))
	}
	if wallet.reads.percentile(99) > readLimit {
		err = errors.Join(err, fmt.Errorf("over 1%% of the wallet's index reads took more than %s", readLimit))
	}
	return err
}

// repeat calls do, with a pause after each call, until it fails or ctx ends.
func repeat(ctx context.Context, pause time.Duration, do func() error) error {
	for ctx.Err() == nil {
		if err := do(); err != nil {
			return err
		}
		rest(ctx, pause)
	}
	return nil
}

// rest returns early if ctx ends.
func rest(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

// checkHealth makes a connection of its own, as a liveness probe does.
func checkHealth(addr string, took *latencies) error {
	client := http.Client{Timeout: healthLimit, Transport: &http.Transport{DisableKeepAlives: true}}
	start := time.Now()
	reply, err := client.Get("http://" + addr + "/healthz")
	if err != nil {
		return fmt.Errorf("a health check failed: %w", err)
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil || strings.TrimSpace(string(text)) != "ok" {
		return errors.Join(fmt.Errorf("a health check got %s: %q", reply.Status, text), err)
	}
	took.add(start)
	return nil
}

type latencies []time.Duration

func (l *latencies) add(start time.Time) { *l = append(*l, time.Since(start)) }

func (l *latencies) percentile(percent int) time.Duration {
	if len(*l) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(*l))
	return sorted[(len(sorted)*percent+99)/100-1]
}
