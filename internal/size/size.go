// Package size measures memory and disk space.
package size

import "github.com/dustin/go-humanize"

// Bytes is an amount of memory or disk space.
type Bytes int64

// Units.
const (
	KiB Bytes = 1 << (10 * (iota + 1))
	MiB
	GiB
)

func (b Bytes) String() string { return humanize.IBytes(uint64(b)) }
