package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
)

// server is a contender that is running.
type server struct {
	*rig.Process
	name, dir, addr string
	syncTime        time.Duration // from its start to its first wallet answer at the tip
	peakDisk        size.Bytes    // until then
}

// launch runs a contender on an empty index until it has caught up.
func (b *bench) launch(ctx context.Context, c contender, node *benchNode) (*server, error) {
	work, err := b.freshDir(c.name)
	if err != nil {
		return nil, err
	}
	s := &server{name: c.name, dir: filepath.Join(work, "data"), addr: rig.FreeAddr()}
	command, err := c.command(s.dir, s.addr, node)
	if err != nil {
		return nil, err
	}
	var height int
	if err := node.Call(ctx, &height, "getblockcount"); err != nil {
		return nil, err
	}
	start := time.Now()
	if s.Process, err = rig.StartProcess(filepath.Join(work, "log"), command[0], command[1:]...); err != nil {
		return nil, err
	}
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for ; watching.Err() == nil; time.Sleep(100 * time.Millisecond) {
			s.peakDisk = max(s.peakDisk, diskUse(s.dir))
		}
	})
	err = s.awaitTip(ctx, height)
	s.syncTime = time.Since(start)
	stop()
	if watcher.Wait(); err != nil {
		s.Kill()
		return nil, err
	}
	return s, nil
}

func scriptOf(owner chaingen.Owner) string { return model.ScriptHash(owner.Script()) }

const unusedOwner chaingen.Owner = 1 << 50

func (s *server) awaitTip(ctx context.Context, height int) error {
	return s.Await(ctx, func() error {
		defer time.Sleep(20 * time.Millisecond) // asking must not slow what is being timed
		c, err := rig.Dial(s.addr)
		if err != nil {
			return err
		}
		defer c.Close()
		var tip rig.Tip
		if err := c.Call(&tip, "blockchain.headers.subscribe"); err != nil || tip.Height != height {
			return fmt.Errorf("at height %d of %d: %w", tip.Height, height, err)
		}
		return c.Call(nil, "blockchain.scripthash.get_history", scriptOf(unusedOwner))
	})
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

// memory reads a figure from the kernel: "VmRSS" for now, or "VmHWM" for the peak.
func (s *server) memory(figure string) size.Bytes {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.PID())) // 0 if the server has died
	_, rest, _ := strings.Cut(string(status), figure+":")
	var kiB size.Bytes
	_, _ = fmt.Sscan(rest, &kiB)
	return kiB * size.KiB
}

// settle waits until background work such as compaction is over: a second with
// next to no CPU time. A server that polls a large mempool never has one.
func (s *server) settle(ctx context.Context, atMost time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, atMost)
	defer cancel()
	ticks := func() (total int) {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.PID()))
		if fields := strings.Fields(string(stat)); len(fields) > 14 {
			var user, system int
			_, _ = fmt.Sscan(fields[13]+" "+fields[14], &user, &system)
			return user + system
		}
		return 0
	}
	for before := -100; ticks()-before > 5 && ctx.Err() == nil; time.Sleep(time.Second) {
		before = ticks()
	}
}

func mib(length size.Bytes) float64 { return float64(length) / float64(size.MiB) }
