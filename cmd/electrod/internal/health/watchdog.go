package health

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"

	"electrod/internal/progress"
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

// Activity is what electrod is doing.
type Activity struct {
	Work       progress.Work
	Steps      int64 // of the follower
	Excused    bool  // it is waiting for something that is already reported
	OverMemory bool
}

// vitals is one look at electrod and its machine.
type vitals struct {
	Activity
	at        time.Time
	swapPages float64
	ioWait    float64 // CPU seconds
	cpu       float64 // CPU seconds of every kind
}

func readVitals(activity Activity) vitals {
	v := vitals{Activity: activity, at: time.Now()}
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
	aboutProgress status.Subject = "progress"
	aboutSwap     status.Subject = "swap"
	aboutDiskWait status.Subject = "disk speed"
	aboutMemory   status.Subject = "memory"
)

// Watchdog tells slow from stuck, and says what to do about either.
type Watchdog struct {
	last    vitals
	movedAt time.Time
	// Stalled is for other goroutines to read.
	Stalled atomic.Bool
}

// Run reports until ctx ends.
func (w *Watchdog) Run(ctx context.Context, sample func() Activity, troubles *status.Troubles) {
	for {
		troubles.Report(w.observe(readVitals(sample()))...)
		if err := wait.Sleep(ctx, sampleEvery); err != nil {
			return
		}
	}
}

func (w *Watchdog) observe(now vitals) []status.Finding {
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
		aboutSwap.WarnIf(swapping, swappingWarning),
		aboutDiskWait.WarnIf(mostlyWaiting && now.Work.Phase != progress.Serving, slowDiskWarning),
		aboutMemory.WarnIf(now.OverMemory, memoryWarning),
	}
}

func (w *Watchdog) checkProgress(before, now vitals) status.Finding {
	if now.Work != before.Work || now.Steps != before.Steps || now.Excused {
		w.movedAt = now.at
	}
	idle := now.at.Sub(w.movedAt)
	w.Stalled.Store(idle >= stallAfter)
	if idle < stallAfter {
		return aboutProgress.Fine("")
	}
	const text = "stalled: no progress for %s while %s; check that the node is advancing and that the disk works"
	return aboutProgress.Fail(fmt.Errorf(text, idle.Round(time.Minute), now.Work.Phase))
}
