package daemon

import (
	"errors"

	"golang.org/x/sys/unix"
)

// forbidCoreDumps keeps scan keys out of any. The limit alone would not, where dumps are piped to a program.
func forbidCoreDumps() error {
	return errors.Join(unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}), unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}
