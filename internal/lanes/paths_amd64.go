package lanes

import "golang.org/x/sys/cpu"

var hasAVX512 = cpu.X86.HasAVX512F && cpu.X86.HasAVX512BW

// shaPaths lists the kernels that this processor can run.
func shaPaths() (paths []path) {
	if hasAVX512 {
		paths = append(paths, path{name: "AVX-512", lanes: 16, kernel: sha256AVX512})
	}
	if cpu.X86.HasAVX2 {
		paths = append(paths, path{name: "AVX2", lanes: 8, kernel: sha256AVX2})
	}
	if cpu.X86.HasSSSE3 && hasSHA() {
		paths = append(paths, path{name: "SHA-NI", lanes: 4, kernel: sha256SHANI})
	}
	return paths
}

// sipPaths lists the kernels that this processor can run, widest first.
func sipPaths() (paths []sipPath) {
	if hasAVX512 {
		paths = append(paths, sipPath{name: "AVX-512", lanes: 16, kernel: sipHashAVX512})
	}
	if cpu.X86.HasAVX2 {
		paths = append(paths, sipPath{name: "AVX2", lanes: 8, kernel: sipHashAVX2})
	}
	return paths
}

// hasSHA reads the one flag that package cpu does not offer.
func hasSHA() bool {
	const featuresLeaf, shaBit = 7, 1 << 29
	lastLeaf, _ := cpuid(0)
	_, features := cpuid(featuresLeaf)
	return lastLeaf >= featuresLeaf && features&shaBit != 0
}

func cpuid(leaf uint32) (eax, ebx uint32)

func sha256AVX512(j *job, from, to int)
func sha256AVX2(j *job, from, to int)
func sha256SHANI(j *job, from, to int)

func sipHashAVX512(start *sipStart, messages *byte, size int, sums *SipSum, count int)
func sipHashAVX2(start *sipStart, messages *byte, size int, sums *SipSum, count int)
