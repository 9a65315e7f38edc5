package lanes

import "golang.org/x/sys/cpu"

// shaPaths lists the kernels that this processor can run. Every arm64 has NEON.
func shaPaths() []path {
	paths := []path{{name: "NEON", lanes: 4, kernel: sha256NEON}}
	if cpu.ARM64.HasSHA2 {
		paths = append(paths, path{name: "SHA2", lanes: 4, kernel: sha256SHA2})
	}
	return paths
}

// sipPaths is empty: NEON has only two lanes of 64 bits, and cannot rotate them.
func sipPaths() []sipPath { return nil }

func sha256NEON(j *job, from, to int)
func sha256SHA2(j *job, from, to int)
