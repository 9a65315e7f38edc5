//go:build !linux

package bulk

// adviseHugePages is a hint that only Linux takes.
func adviseHugePages[T any]([]T) {}
