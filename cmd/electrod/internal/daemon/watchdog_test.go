package daemon

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"electrod/internal/progress"
	"electrod/internal/testkit/rigtest"
)

func TestWatchdogTellsSlowFromStuck(t *testing.T) {
	for want, change := range map[string]func(*vitals){
		"":                          func(v *vitals) { v.work.Done++; v.swapPages += 100; v.ioWait += 20 },
		" ":                         func(v *vitals) { v.excused = true },
		"stalled: no progress for ": func(*vitals) {},
		"lower memory":              func(v *vitals) { v.work.Done++; v.swapPages += 50_000 },
		"move data_dir to an SSD":   func(v *vitals) { v.steps++; v.ioWait += 40 },
	} {
		var w watchdog
		log, v := new(rigtest.Log), vitals{at: time.Unix(1e9, 0), work: progress.Work{Phase: progress.Indexing}}
		logger := slog.New(slog.NewTextHandler(log, nil))
		for range 60 {
			w.observe(v, logger)
			v.at, v.cpu = v.at.Add(sampleEvery), v.cpu+60
			change(&v)
		}
		shown := strings.Join(w.warnings(), "")
		if err := w.stall(); err != nil {
			shown += err.Error()
		}
		want = strings.TrimSpace(want)
		if lines := strings.Count(log.String(), "\n"); !strings.Contains(shown, want) || (want == "") != (shown == "") || lines != min(len(want), 1) {
			t.Errorf("want %q; shows %q, and logged:\n%s", want, shown, log)
		}
		v.work.Done++
		w.observe(v, logger)
		if w.stall() != nil {
			t.Error("still stalled after progress")
		}
	}
}
