package rig

import (
	"os/exec"
	"syscall"
)

// dieWithParent keeps a crashed or timed-out test from leaving nodes behind.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
