package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"electrod/bench/internal/slowdisk"
	"electrod/internal/size"
	"electrod/internal/testkit/rig"
	"electrod/internal/wait"
)

// slowServer is a server whose data directory is on the slow disk.
type slowServer struct {
	*server
	disk        *slowdisk.Disk
	fromNode    func() size.Bytes // what its node has sent it
	fromWallets size.Bytes
	httpAddr    string // of electrod on a shard
}

// mount makes dir a slow disk.
func (b *bench) mount(ctx context.Context, dir string, o slowdisk.Options) (*slowdisk.Disk, error) {
	if b.shim == "" {
		home, err := b.freshDir("shim")
		if err != nil {
			return nil, err
		}
		b.shim, err = slowdisk.Build(ctx, home)
		if err != nil {
			return nil, err
		}
	}
	return b.shim.Mount(dir, o)
}

// cost is what some work took.
type cost struct {
	time    time.Duration
	reads   int64
	read    size.Bytes
	written size.Bytes
}

func (c cost) plus(other cost) cost {
	return cost{c.time + other.time, c.reads + other.reads, c.read + other.read, c.written + other.written}
}

// addReads adds rows for the time and the number of reads.
func (b *bench) addReads(server, name string, c cost) {
	b.results.add(server, name, "s", c.time.Seconds())
	b.results.add(server, name, "reads", float64(c.reads))
}

// addCost adds rows for the bytes too.
func (b *bench) addCost(server, name string, c cost) {
	b.addReads(server, name, c)
	b.results.add(server, name, "MiB read", mib(c.read))
	b.results.add(server, name, "MiB written", mib(c.written))
}

// awaitQuiet gives the counters once the disk has been idle for a moment.
func (s *slowServer) awaitQuiet(ctx context.Context) (slowdisk.Counters, error) {
	var before slowdisk.Counters
	for {
		if err := wait.Sleep(ctx, 250*time.Millisecond); err != nil {
			return before, err
		}
		now, err := s.disk.Counters()
		if err != nil || (now.Reads == before.Reads && now.Written == before.Written) {
			return now, err
		}
		before = now
	}
}

// startCost is the time until the first answer, and the traffic until the server has gone quiet.
func (s *slowServer) startCost(ctx context.Context) (cost, error) {
	total, err := s.awaitQuiet(ctx)
	if err == nil && total.Reads == 0 {
		err = errors.New("the slow disk met no read; the server must be linked dynamically to libc")
	}
	return cost{s.startTime, total.Reads, total.Read, total.Written}, err
}

// measure times work. The traffic includes what work leaves to the background, such as loading filters.
func (s *slowServer) measure(ctx context.Context, work func() error) (cost, error) {
	before, err := s.disk.Counters()
	if err != nil {
		return cost{}, err
	}
	start := time.Now()
	if err := work(); err != nil {
		return cost{}, err
	}
	took := time.Since(start)
	after, err := s.awaitQuiet(ctx)
	return cost{took, after.Reads - before.Reads, after.Read - before.Read, after.Written - before.Written}, err
}

// metric is the sum of a counter over its labels.
func (s *slowServer) metric(ctx context.Context, name string) (sum float64, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.httpAddr+"/metrics", http.NoBody)
	if err != nil {
		return 0, err
	}
	var page bytes.Buffer
	if err := download(http.DefaultClient, req, &page); err != nil {
		return 0, err
	}
	samples := regexp.MustCompile(`(?m)^`+name+`(?:\{.*\})? (\S+)$`).FindAllStringSubmatch(page.String(), -1)
	if len(samples) == 0 {
		return 0, fmt.Errorf("%s has no metric %s", s.name, name)
	}
	for _, sample := range samples {
		value, err := strconv.ParseFloat(sample[1], 64)
		if err != nil {
			return 0, err
		}
		sum += value
	}
	return sum, nil
}

// countingConn adds up what is written to it.
type countingConn struct {
	net.Conn
	written *size.Bytes
}

func (c countingConn) Write(p []byte) (int, error) {
	*c.written += size.Bytes(len(p))
	return c.Conn.Write(p)
}

// newWallet connects a wallet, whose client the caller must close.
func (s *slowServer) newWallet(scripts []string) (*wallet, error) {
	conn, err := net.Dial("tcp", s.addr)
	if err != nil {
		return nil, err
	}
	client := rig.NewClient(countingConn{conn, &s.fromWallets})
	return &wallet{client: client, scripts: scripts}, nil
}

// bypass leaves out what the server is known to have read from sockets.
func (s *slowServer) bypass() (slowdisk.Bypass, error) {
	found, err := s.disk.Bypass(s.PID())
	found.Read -= s.fromNode() + s.fromWallets
	return found, err
}

// checkShim compares the slow disk's counters with the kernel's.
func (b *bench) checkShim(s *slowServer) error {
	found, err := s.bypass()
	if err != nil {
		return err
	}
	return b.judgeBypass(s, found)
}

// judgeBypass fails for traffic that cannot be counted, and notes any other that the slow disk missed.
func (b *bench) judgeBypass(s *slowServer, found slowdisk.Bypass) error {
	if found.Mapped || found.IOURing {
		return fmt.Errorf("%s reads past the slow disk, through mmap or io_uring", s.name)
	}
	counted, err := s.disk.Counters()
	if err != nil {
		return err
	}
	// The allowances are for polling, logs and partly filled pages.
	if found.Read > size.MiB+counted.Read/200 {
		b.results.note("WARNING: %s read %s that the slow disk neither counted nor slowed.", s.name, found.Read)
	}
	if found.Written > 4*size.MiB+counted.Written/20 {
		b.results.note("WARNING: %s wrote %s that the slow disk did not count.", s.name, found.Written)
	}
	return nil
}
