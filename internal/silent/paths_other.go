//go:build !amd64

package silent

func vectorPaths() []Path { return nil }
