package main

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"

	"electrod/internal/size"
	"electrod/internal/testkit/rig"
)

// server is a contender that is running.
type server struct {
	*rig.Process
	name    string
	dir     string
	addr    string
	started time.Time

	startTime time.Duration // from its start to its first wallet answer at the tip
	peakDisk  size.Bytes    // until then
}

// freshDataDir names a data directory that does not exist yet.
func (b *bench) freshDataDir(name string) (string, error) {
	parent, err := b.freshDir(name)
	return filepath.Join(parent, "data"), err
}

// launch runs a contender on an empty index until it has caught up.
func (b *bench) launch(ctx context.Context, c contender, node *benchNode) (*server, error) {
	dir, err := b.freshDataDir(c.name)
	if err != nil {
		return nil, err
	}
	return launchIn(ctx, c, dir, node)
}

// launchIn runs a contender on whatever dir holds until it has caught up.
func launchIn(ctx context.Context, c contender, dir string, node *benchNode) (*server, error) {
	var height int
	if err := node.Call(ctx, &height, "getblockcount"); err != nil {
		return nil, err
	}
	s, err := start(c, dir, node)
	if err != nil {
		return nil, err
	}
	stopWatching := watch(func() { s.peakDisk = max(s.peakDisk, diskUse(dir)) })
	err = s.awaitTip(ctx, height)
	s.startTime = time.Since(s.started)
	stopWatching()
	if err != nil {
		s.Kill()
		return nil, err
	}
	return s, nil
}

func logFile(dataDir string) string { return dataDir + ".log" }

func start(c contender, dir string, node *benchNode) (*server, error) {
	s := &server{name: c.name, dir: dir, addr: rig.FreeAddr()}
	command, err := c.command(dir, s.addr, node)
	if err != nil {
		return nil, err
	}
	s.started = time.Now()
	s.Process, err = rig.StartProcess(logFile(dir), command[0], command[1:]...)
	return s, err
}

// watch calls look ten times a second, until stop returns.
func watch(look func()) (stop func()) {
	stopping := make(chan struct{})
	go func() {
		for {
			look()
			select {
			case <-stopping:
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	}()
	return func() { stopping <- struct{}{} }
}

func (s *server) awaitTip(ctx context.Context, height int) error {
	return s.Await(ctx, func() error {
		err := s.checkTip(height)
		if err != nil {
			time.Sleep(20 * time.Millisecond) // asking must not slow what is being timed
		}
		return err
	})
}

// checkTip passes if the server is at height and answers wallets.
func (s *server) checkTip(height int) error {
	c, err := rig.Dial(s.addr)
	if err != nil {
		return err
	}
	defer c.Close()
	var tip rig.Tip
	if err := c.Call(&tip, subscribeToHeaders); err != nil {
		return err
	}
	if tip.Height != height {
		return fmt.Errorf("at height %d of %d", tip.Height, height)
	}
	return c.Call(nil, getHistory, scriptOf(unusedOwner))
}

// diskUse passes over files that vanish while it looks.
func diskUse(dir string) (total size.Bytes) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += size.Bytes(info.Size())
		}
		return nil
	})
	return total
}

// proc is the kernel's account of the server. Its figures are 0 once the server has ended.
func (s *server) proc() procfs.Proc {
	all, _ := procfs.NewDefaultFS()
	proc, _ := all.Proc(s.PID())
	return proc
}

func (s *server) memory() size.Bytes {
	status, _ := s.proc().NewStatus()
	return size.Bytes(status.VmRSS)
}

func (s *server) peakMemory() size.Bytes {
	status, _ := s.proc().NewStatus()
	return size.Bytes(status.VmHWM)
}

func (s *server) cpuSeconds() float64 {
	stat, _ := s.proc().Stat()
	return stat.CPUTime()
}

// settle waits until background work such as compaction is over: a second with
// next to no CPU time. A server that polls a large mempool never has one.
func (s *server) settle(ctx context.Context, atMost time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, atMost)
	defer cancel()
	for ctx.Err() == nil {
		before := s.cpuSeconds()
		time.Sleep(time.Second)
		if s.cpuSeconds()-before <= 0.05 {
			return
		}
	}
}
