package hugepages

import "golang.org/x/sys/unix"

func tellKernel(memory []byte, huge bool) {
	advice := unix.MADV_NOHUGEPAGE
	if huge {
		advice = unix.MADV_HUGEPAGE
	}
	_ = unix.Madvise(memory, advice) // a kernel may lack them
}
