// Package hugepages spares large tables, used at random, most of their page faults and TLB misses.
package hugepages

import (
	"os"
	"unsafe"
)

// Make allocates a table, and asks the kernel for huge pages. That is only a hint.
func Make[T any](length int) []T {
	table := make([]T, length)
	advise(table, true)
	return table
}

// Release takes the hint back. It would outlive the table, and keep Go from returning parts of the
// memory to the system.
func Release[T any](table []T) { advise(table, false) }

func advise[T any](table []T, huge bool) {
	const worthwhile = 4 << 20
	start := unsafe.Pointer(unsafe.SliceData(table))
	memory := unsafe.Slice((*byte)(start), len(table)*int(unsafe.Sizeof(table[0])))
	skip := int(-uintptr(start) % uintptr(os.Getpagesize())) // to the next page boundary
	if len(memory) > skip+worthwhile {
		tellKernel(memory[skip:], huge)
	}
}
