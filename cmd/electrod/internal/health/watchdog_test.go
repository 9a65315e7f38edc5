package health

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"electrod/internal/progress"
	"electrod/internal/status"
	"electrod/internal/testkit/rigtest"
)

func TestWatchdogTellsSlowFromStuck(t *testing.T) {
	cases := []struct {
		name              string
		done, steps       int64 // these four are gained at each sample
		swapPages, ioWait float64
		excused           bool
		want              string
	}{
		{name: "healthy", done: 1, swapPages: 100, ioWait: 20},
		{name: "excused", excused: true},
		{name: "stuck", want: "stalled: no progress for"},
		{name: "swapping", done: 1, swapPages: 50_000, want: "lower memory"},
		{name: "slow disk", steps: 1, ioWait: 40, want: "move data_dir to an SSD"},
	}
	for _, c := range cases {
		var w Watchdog
		log := new(rigtest.Log)
		troubles := status.NewTroubles(slog.New(slog.NewTextHandler(log, nil)))
		v := vitals{at: time.Unix(1e9, 0)}
		v.Work.Phase = progress.Indexing
		v.Excused = c.excused
		for range 60 {
			troubles.Report(w.observe(v)...)
			v.at = v.at.Add(sampleEvery)
			v.cpu += 60
			v.Work.Done += c.done
			v.Steps += c.steps
			v.swapPages += c.swapPages
			v.ioWait += c.ioWait
		}

		shown := strings.Join(append(troubles.Texts(status.Warning), troubles.Texts(status.Failure)...), "")
		if !strings.Contains(shown, c.want) || (c.want == "" && shown != "") {
			t.Errorf("%s: shows %q, want %q", c.name, shown, c.want)
		}
		wantLines := 1
		if c.want == "" {
			wantLines = 0
		}
		if strings.Count(log.String(), "\n") != wantLines {
			t.Errorf("%s: want %d lines in the log:\n%s", c.name, wantLines, log)
		}

		v.Work.Done++
		troubles.Report(w.observe(v)...)
		if w.Stalled.Load() || len(troubles.Texts(status.Failure)) > 0 {
			t.Errorf("%s: still stalled after progress", c.name)
		}
	}
}
