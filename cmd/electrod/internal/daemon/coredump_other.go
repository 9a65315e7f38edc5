//go:build !linux

package daemon

import "golang.org/x/sys/unix"

// forbidCoreDumps keeps scan keys out of any.
func forbidCoreDumps() error { return unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}) }
