package silent

// #include "silent.h"
import "C"

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

var avx2 = Path{
	Name: "AVX2",
	multiply: func(p *C.plan, tweaks *C.uint8_t, count C.int, secrets *C.uint8_t, scratch unsafe.Pointer) C.int {
		return C.multiply_avx2(p, tweaks, count, secrets, scratch)
	},
	outputs: func(p *C.plan, hashes *C.uint8_t, count C.int, outputs *C.uint8_t, scratch unsafe.Pointer) C.int {
		return C.outputs_avx2(p, &baseTable()[0], hashes, count, outputs, scratch)
	},
}

var ifma = Path{
	Name: "AVX-512 IFMA",
	multiply: func(p *C.plan, tweaks *C.uint8_t, count C.int, secrets *C.uint8_t, scratch unsafe.Pointer) C.int {
		return C.multiply_ifma(p, tweaks, count, secrets, scratch)
	},
	outputs: func(p *C.plan, hashes *C.uint8_t, count C.int, outputs *C.uint8_t, scratch unsafe.Pointer) C.int {
		return C.outputs_ifma(p, &baseTable()[0], hashes, count, outputs, scratch)
	},
}

func vectorPaths() (paths []Path) {
	if cpu.X86.HasAVX2 {
		paths = append(paths, avx2)
	}
	if cpu.X86.HasAVX512IFMA && cpu.X86.HasAVX512DQ {
		paths = append(paths, ifma)
	}
	return paths
}
