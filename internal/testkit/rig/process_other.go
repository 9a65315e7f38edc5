//go:build !linux

package rig

import "os/exec"

// dieWithParent needs a facility that only Linux has.
func dieWithParent(*exec.Cmd) {}
