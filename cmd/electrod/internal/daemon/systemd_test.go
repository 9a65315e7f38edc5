package daemon

import (
	"errors"
	"testing"

	"electrod/sync/live"
)

func TestSystemdsWatchdogIsStarvedOnlyByAStallWhileFollowing(t *testing.T) {
	var d Daemon
	var problem error
	expect := func(want string) {
		t.Helper()
		got := systemdState(problem, d.hung())
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect("STATUS=serving\nWATCHDOG=1")
	d.watchdog.Stalled.Store(true)
	problem = errors.New("stalled\nMAINPID=1")
	expect("STATUS=stalled MAINPID=1\nWATCHDOG=1")
	d.follower.Store(new(live.Follower))
	expect("STATUS=stalled MAINPID=1")
}
