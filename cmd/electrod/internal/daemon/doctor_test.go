package daemon

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"electrod/internal/status"
	"electrod/store"
)

func TestTheZMQAddressToAdviseCannotClash(t *testing.T) {
	for _, c := range []struct {
		inUse []string
		want  string // for a node on another machine, where no port is tried
	}{
		{nil, "tcp://0.0.0.0:28400"},
		{[]string{"ipc:///run/blocks", "tcp://127.0.0.1:28400"}, "tcp://0.0.0.0:28401"},
		{[]string{"tcp://127.0.0.1:28332", "tcp://*:28333"}, "tcp://*:28333"},
	} {
		got := safeZMQAddress(c.inUse, false)
		if got != c.want {
			t.Errorf("beside %q: got %s, want %s", c.inUse, got, c.want)
		}
	}
}

func TestAFailedFoldIsAWarningUnlessItMetDamage(t *testing.T) {
	s, _ := indexAndSnapshot(t)
	d := quietDaemon(t, s)
	defer d.close()
	shown := func(severity status.Severity) string { return strings.Join(d.troubles.Texts(severity), "") }

	d.reportFold(errors.New("no room"))
	if !strings.Contains(shown(status.Warning), "no room") || shown(status.Failure) != "" {
		t.Errorf("warnings %q, failures %q", shown(status.Warning), shown(status.Failure))
	}
	d.reportFold(fmt.Errorf("%w: 7.sst", store.ErrDamaged))
	d.reportFold(nil)
	expectError(t, d.ready(), "7.sst; check the disk, then delete")
	if shown(status.Warning) != "" {
		t.Errorf("still warns %q", shown(status.Warning))
	}
}
