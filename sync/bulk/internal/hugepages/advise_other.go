//go:build !linux

package hugepages

func tellKernel([]byte, bool) {}
