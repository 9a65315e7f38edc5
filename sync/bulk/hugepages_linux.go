package bulk

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// adviseHugePages spares a large table, read at random, most of its page faults and TLB misses. It is only a hint.
func adviseHugePages[T any](table []T) {
	start := unsafe.Pointer(unsafe.SliceData(table))
	memory := unsafe.Slice((*byte)(start), len(table)*int(unsafe.Sizeof(table[0])))
	skip := int(-uintptr(start) % uintptr(os.Getpagesize())) // to the next page boundary
	if len(memory) > skip+4<<20 {
		_ = unix.Madvise(memory[skip:], unix.MADV_HUGEPAGE)
	}
}
