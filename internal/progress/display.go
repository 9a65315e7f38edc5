package progress

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const (
	redrawEvery = 200 * time.Millisecond
	logEvery    = 10 * time.Second
)

// Display shows progress as a bar on a terminal and as log lines elsewhere. Logs
// must be written through it, so that they do not land on top of the bar.
type Display struct {
	out      io.Writer
	terminal bool

	mu  sync.Mutex
	bar *progressbar.ProgressBar
}

// NewDisplay makes a Display that writes to out.
func NewDisplay(out io.Writer) *Display {
	file, ok := out.(*os.File)
	return &Display{out: out, terminal: ok && term.IsTerminal(int(file.Fd()))}
}

// Write prints a log line above the bar.
func (d *Display) Write(line []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.eraseLocked()
	return d.out.Write(line)
}

func (d *Display) eraseLocked() {
	if d.bar != nil {
		_ = d.bar.Clear()
		d.bar = nil
	}
}

// Run shows t until ctx ends.
func (d *Display) Run(ctx context.Context, t *Tracker, log *slog.Logger) {
	defer d.draw(Report{})
	tick := time.NewTicker(redrawEvery)
	defer tick.Stop()
	var logged Report
	var loggedAt time.Time
	for {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
		r := t.Report()
		if d.terminal {
			d.draw(r)
		} else if r.Total > 0 && (r.Phase != logged.Phase || time.Since(loggedAt) >= logEvery) {
			logged = r
			loggedAt = time.Now()
			r.log(log)
		}
	}
}

func (r Report) log(log *slog.Logger) {
	done := fmt.Sprintf("%.1f%%", r.Percent())
	log.Info(string(r.Phase), "height", r.Height, "of", r.Target, "done", done, "rate", r.rate(), "left", r.left())
}

func (r Report) rate() string { return humanize.SIWithDigits(r.Rate, 1, r.Unit+"/s") }

func (r Report) left() string {
	if r.Rate == 0 {
		return "unknown"
	}
	return r.Left.String()
}

func (d *Display) draw(r Report) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if r.Total == 0 {
		d.eraseLocked()
		return
	}
	const steps = 1000
	if d.bar == nil {
		d.bar = progressbar.NewOptions(steps+1, // never full, which would end the bar
			progressbar.OptionSetWriter(d.out),
			progressbar.OptionSetWidth(16),
			progressbar.OptionUseANSICodes(true),
			progressbar.OptionSetPredictTime(false),
			progressbar.OptionSetElapsedTime(false),
			progressbar.OptionShowDescriptionAtLineEnd())
	}
	d.bar.Describe(fmt.Sprintf("%s %d/%d, %s, %s left", r.Phase, r.Height, r.Target, r.rate(), r.left()))
	_ = d.bar.Set(int(r.Percent() * steps / 100))
}
