package daemon

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"

	"electrod/internal/progress"
	"electrod/internal/size"
	"electrod/internal/status"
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
	v.steps = d.followerHealth().Steps
	proc, err := procfs.NewDefaultFS()
	if err == nil {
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

const (
	aboutProgress subject = "progress"
	aboutSwap     subject = "swap"
	aboutDiskWait subject = "disk speed"
	aboutMemory   subject = "memory"
)

// watchdog tells slow from stuck, and says what to do about either. Only stalled is for other goroutines.
type watchdog struct {
	last    vitals
	movedAt time.Time
	stalled atomic.Bool
}

func (w *watchdog) run(ctx context.Context, sample func() vitals, troubles *status.Troubles) {
	for {
		troubles.Report(w.observe(sample())...)
		if err := wait.Sleep(ctx, sampleEvery); err != nil {
			return
		}
	}
}

func (w *watchdog) observe(now vitals) []status.Finding {
	const swappingPagesPerSecond = 250
	before := w.last
	w.last = now
	if before.at.IsZero() {
		w.movedAt = now.at
		return nil
	}
	seconds := now.at.Sub(before.at).Seconds()
	swapping := now.swapPages-before.swapPages > swappingPagesPerSecond*seconds
	mostlyWaiting := now.ioWait-before.ioWait > (now.cpu-before.cpu)/2
	return []status.Finding{
		w.checkProgress(before, now),
		aboutSwap.warnIf(swapping, swappingWarning),
		aboutDiskWait.warnIf(mostlyWaiting && now.work.Phase != progress.Serving, slowDiskWarning),
		aboutMemory.warnIf(now.overLimit, memoryWarning),
	}
}

func (s subject) warnIf(condition bool, text string) status.Finding {
	if condition {
		return s.warn("%s", text)
	}
	return s.fine("")
}

func (w *watchdog) checkProgress(before, now vitals) status.Finding {
	if now.work != before.work || now.steps != before.steps || now.excused {
		w.movedAt = now.at
	}
	idle := now.at.Sub(w.movedAt)
	w.stalled.Store(idle >= stallAfter)
	if idle < stallAfter {
		return aboutProgress.fine("")
	}
	const text = "stalled: no progress for %s while %s; check that the node is advancing and that the disk works"
	return aboutProgress.fail(fmt.Errorf(text, idle.Round(time.Minute), now.work.Phase))
}
