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

const (
	swappingWarning = "the machine is swapping, which slows everything; lower memory here, or dbcache in bitcoin.conf"
	slowDiskWarning = "the sync is waiting on the disk; move data_dir to an SSD, or raise memory so that less is written"
	memoryWarning   = "electrod is over its memory setting, as a large mempool can take it; " +
		"raise memory, or lower maxmempool in bitcoin.conf"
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
		at:        time.Now(),
		work:      d.progress.Report().Work,
		overLimit: residentMemory() > d.config.Memory+16*size.MiB,
		excused:   d.monitor.Problem() != nil || d.diskError.Load() != nil || d.foldingToExit.Load(),
	}
	if follower := d.follower.Load(); follower != nil {
		v.steps = follower.Health().Steps
	}
	if proc, err := procfs.NewDefaultFS(); err == nil {
		stat, _ := proc.Stat() // zeros raise no warning
		t := stat.CPUTotal
		v.ioWait = t.Iowait
		v.cpu = t.User + t.Nice + t.System + t.Idle + t.Iowait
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
	for {
		w.observe(sample(), log)
		if err := wait.Sleep(ctx, sampleEvery); err != nil {
			return
		}
	}
}

func (w *watchdog) observe(now vitals, log *slog.Logger) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.last
	w.last = now
	if before.at.IsZero() {
		w.movedAt = now.at
		w.said = map[string]time.Time{}
		return
	}
	w.checkProgressLocked(before, now, log)

	w.current = warningsBetween(before, now)
	for _, text := range w.current {
		if now.at.Sub(w.said[text]) >= time.Hour {
			w.said[text] = now.at
			log.Warn(text)
		}
	}
}

func (w *watchdog) checkProgressLocked(before, now vitals, log *slog.Logger) {
	if now.work != before.work || now.steps != before.steps || now.excused {
		w.movedAt = now.at
		w.stalled = nil
		return
	}
	idle := now.at.Sub(w.movedAt)
	if idle < stallAfter {
		return
	}
	const cure = "check that the node is advancing and that the disk works"
	stalled := fmt.Errorf("stalled: no progress for %s while %s; %s", idle.Round(time.Minute), now.work.Phase, cure)
	if w.stalled == nil {
		log.Error(stalled.Error())
	}
	w.stalled = stalled
}

func warningsBetween(before, now vitals) (warnings []string) {
	const swappingPagesPerSecond = 250
	seconds := now.at.Sub(before.at).Seconds()
	if now.swapPages-before.swapPages > swappingPagesPerSecond*seconds {
		warnings = append(warnings, swappingWarning)
	}
	mostlyWaiting := now.ioWait-before.ioWait > (now.cpu-before.cpu)/2
	if mostlyWaiting && now.work.Phase != progress.Serving {
		warnings = append(warnings, slowDiskWarning)
	}
	if now.overLimit {
		warnings = append(warnings, memoryWarning)
	}
	return warnings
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
