package status_test

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"electrod/internal/status"
)

func TestTroubleIsShownWhileItLastsAndLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		troubles := status.NewTroubles(slog.New(slog.NewTextHandler(&log, nil)))
		for i, step := range []struct {
			after              time.Duration
			subject            status.Subject
			severity           status.Severity
			text               string
			failures, warnings string
			logs               string
		}{
			{0, "node", status.Advice, "slow", "", "", ""},
			{0, "swap", status.Warning, "swapping", "", "swapping", "level=WARN msg=swapping"},
			{0, "node", status.Failure, "pruned", "pruned", "swapping", "level=ERROR msg=pruned"},
			{0, "node", status.Failure, "more", "more", "swapping", ""},
			{0, "swap", status.Fine, "", "more", "", ""},
			{time.Minute, "swap", status.Warning, "again", "more", "again", ""},
			{0, "node", status.Fine, "", "", "again", `mended" subject=node`},
			{0, "node", status.Failure, "back", "back", "again", "msg=back"},
			{0, "swap", status.Fine, "", "back", "", ""},
			{time.Hour, "swap", status.Warning, "later", "back", "later", "msg=later"},
		} {
			time.Sleep(step.after)
			troubles.Report(status.Finding{Subject: step.subject, Severity: step.severity, Text: step.text})
			failures := strings.Join(troubles.Texts(status.Failure), ",")
			warnings := strings.Join(troubles.Texts(status.Warning), ",")
			if failures != step.failures || warnings != step.warnings {
				t.Errorf("step %d: failures %q and warnings %q", i, failures, warnings)
			}
			if !strings.Contains(log.String(), step.logs) || (step.logs == "" && log.Len() > 0) {
				t.Errorf("step %d: logged %q, want %q", i, &log, step.logs)
			}
			log.Reset()
		}
	})
}
