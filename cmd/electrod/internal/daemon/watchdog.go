package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"electrod/internal/progress"
	"electrod/internal/size"
	"electrod/internal/wait"
)

const (
	sampleEvery = 30 * time.Second
	// stallAfter is well above the longest step, merging one of mainnet's shards on a small machine.
	stallAfter = 20 * time.Minute
)

// vitals is one look at electrod and its machine.
type vitals struct {
	at        time.Time
	work      progress.Work
	steps     int64 // of the follower
	excused   bool  // it is waiting for something that is already reported
	swapPages float64
	ioWait    float64 // CPU seconds
	cpu       float64 // CPU seconds of every kind
	overLimit bool
}

func (d *Daemon) vitals() vitals {
	v := vitals{
		at: time.Now(), work: d.progress.Report().Work, overLimit: residentMemory() > d.config.Memory+16*size.MiB,
		excused: d.monitor.Problem() != nil || d.diskError.Load() != nil || d.foldingToExit.Load(),
	}
	if follower := d.follower.Load(); follower != nil {
		v.steps = follower.Health().Steps
	}
	if proc, err := procfs.NewDefaultFS(); err == nil {
		stat, _ := proc.Stat() // zeros raise no warning
		t := stat.CPUTotal
		v.ioWait, v.cpu = t.Iowait, t.User+t.Nice+t.System+t.Idle+t.Iowait
	}
	vmstat, _ := os.ReadFile("/proc/vmstat")
	_, rest, _ := strings.Cut(string(vmstat), "pswpin ")
	_, _ = fmt.Sscan(rest, &v.swapPages)
	return v
}

// watchdog tells slow from stuck, and says what to do about either.
type watchdog struct {
	mu      sync.Mutex
	last    vitals
	movedAt time.Time
	stalled error
	current []string
	said    map[string]time.Time
}

func (w *watchdog) run(ctx context.Context, sample func() vitals, log *slog.Logger) {
	for ok := true; ok; ok = wait.Sleep(ctx, sampleEvery) == nil {
		w.observe(sample(), log)
	}
}

func (w *watchdog) observe(now vitals, log *slog.Logger) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.last
	if w.last = now; before.at.IsZero() {
		w.movedAt, w.said = now.at, map[string]time.Time{}
		return
	}
	if now.work != before.work || now.steps != before.steps || now.excused {
		w.movedAt, w.stalled = now.at, nil
	} else if idle := now.at.Sub(w.movedAt); idle >= stallAfter {
		first := w.stalled == nil
		w.stalled = fmt.Errorf("stalled: no progress for %s while %s; check that the node is advancing and that the disk works", idle.Round(time.Minute), now.work.Phase)
		if first {
			log.Error(w.stalled.Error())
		}
	}

	const swappingPagesPerSecond = 250
	w.current = nil
	warn := func(when bool, text string) {
		if !when {
			return
		}
		if w.current = append(w.current, text); now.at.Sub(w.said[text]) >= time.Hour {
			w.said[text] = now.at
			log.Warn(text)
		}
	}
	warn(now.swapPages-before.swapPages > swappingPagesPerSecond*now.at.Sub(before.at).Seconds(),
		"the machine is swapping, which slows everything; lower memory here, or dbcache in bitcoin.conf")
	warn(now.work.Phase != progress.Serving && now.ioWait-before.ioWait > (now.cpu-before.cpu)/2,
		"the sync is waiting on the disk; move data_dir to an SSD, or raise memory so that less is written")
	warn(now.overLimit, "electrod is over its memory setting, as a large mempool can take it; raise memory, or lower maxmempool in bitcoin.conf")
}

func (w *watchdog) stall() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stalled
}

func (w *watchdog) warnings() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return append([]string{}, w.current...)
}
