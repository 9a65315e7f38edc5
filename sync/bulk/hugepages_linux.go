package bulk

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// adviseHugePages spares a large table, read at random, most of its page faults and TLB misses. It is only a hint.
func adviseHugePages[T any](table []T) {
	memory := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(table))), len(table)*int(unsafe.Sizeof(table[0])))
	if skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(memory))) % uintptr(os.Getpagesize())); len(memory) > skip+4<<20 {
		_ = unix.Madvise(memory[skip:], unix.MADV_HUGEPAGE)
	}
}
