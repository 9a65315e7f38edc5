package progress

import (
	"bytes"
	"strings"
	"testing"
	"time"
)

func TestTimeLeftFollowsTheRecentPace(t *testing.T) {
	var tracker Tracker
	now := time.Unix(0, 0)
	work := Work{Phase: Collecting, Height: 5, Target: 9, Total: 1_000_000, Unit: "tx"}
	for _, perSecond := range []int64{1000, 100} {
		for range 600 {
			tracker.setAt(work, now)
			now = now.Add(time.Second)
			work.Done += perSecond
		}
	}
	tracker.setAt(work, now)
	got := tracker.reportAt(now).String()
	want := "collecting, 66% done, at block 5 of 9, about 56m40s left in this phase"
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	tracker.setAt(Work{Phase: Indexing, Done: 700_000, Total: 800_000}, now)
	r := tracker.reportAt(now.Add(time.Second))
	if r.Rate != 0 || r.Left != 0 {
		t.Errorf("a new phase inherited a pace: %+v", r)
	}
}

func TestALogLineErasesTheBarFirst(t *testing.T) {
	var out bytes.Buffer
	d := &Display{out: &out, terminal: true}
	d.draw(Report{Work{Collecting, 5, 9, 50, 100, "tx"}, 2500, time.Minute})
	_, _ = d.Write([]byte("a log line\n"))
	_, after, _ := strings.Cut(out.String(), "49% |")
	described := strings.Contains(after, "collecting 5/9, 2.5 ktx/s, 1m0s left")
	erased := strings.Contains(after, "\x1b[2K")
	if !described || !erased || !strings.HasSuffix(after, "\ra log line\n") {
		t.Errorf("wrote %q", out.String())
	}
}
