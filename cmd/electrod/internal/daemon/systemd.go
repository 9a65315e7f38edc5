package daemon

import (
	"context"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"electrod/internal/wait"
)

// notifySystemd does nothing unless systemd started the process.
//
// The service is ready once its ports are open: a first sync takes hours, and
// `systemctl start` must not wait for that. The status line says the rest.
func (d *Daemon) notifySystemd(ctx context.Context) {
	sent, _ := systemd.SdNotify(false, systemd.SdNotifyReady)
	if !sent {
		return
	}
	pause := 2 * time.Second
	limit, _ := systemd.SdWatchdogEnabled(false)
	if limit > 0 {
		pause = min(pause, limit/3)
	}
	for {
		_, _ = systemd.SdNotify(false, systemdState(d.ready(), d.hung()))
		if err := wait.Sleep(ctx, pause); err != nil {
			break
		}
	}
	_, _ = systemd.SdNotify(false, systemd.SdNotifyStopping)
}

// hung reports a fault that a restart may cure. A stall in the first sync is not
// one: a restart would repeat the step that a slow disk has not finished.
func (d *Daemon) hung() bool { return d.follower.Load() != nil && d.watchdog.Stalled.Load() }

func systemdState(problem error, hung bool) string {
	state := "STATUS=serving"
	if problem != nil { // which may quote the node, while a new line would start a command
		state = "STATUS=" + strings.Join(strings.Fields(problem.Error()), " ")
	}
	if !hung {
		state += "\n" + systemd.SdNotifyWatchdog
	}
	return state
}
