package rigtest

import (
	"syscall"
	"testing"
	"time"
)

// CPUTime is how much the process has used so far. Unlike the clock, it leaves out other programs' turns.
func CPUTime(t testing.TB) time.Duration {
	var usage syscall.Rusage
	Check(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
