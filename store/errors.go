package store

import (
	"errors"
	"fmt"
	"strings"

	"electrod/internal/disk"
)

var (
	// ErrDamaged marks an index whose files fail a checksum or contradict each other.
	ErrDamaged = errors.New("the index is damaged")
	// ErrFormat marks a directory that this build must not write to.
	ErrFormat = errors.New("not an index that this electrod can use")
	// ErrNotFound marks a height or transaction that is not in the chain.
	ErrNotFound = errors.New("not in the chain")
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// classify sorts a RocksDB error by its text, which is all that the C API gives.
// The text of a checksum failure names the file.
func classify(err error) error {
	switch {
	case err == nil:
		return nil
	case strings.HasPrefix(err.Error(), "Corruption"):
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	case strings.Contains(err.Error(), "No space left"), strings.Contains(err.Error(), "quota exceeded"):
		return fmt.Errorf("%w: %w", disk.ErrFull, err)
	case strings.Contains(err.Error(), "Seen error"): // 7.8 keeps a log that it failed to write, if it had nothing to flush
		return fmt.Errorf("RocksDB cannot go on after a failed write, as to a full disk (%w); restart electrod, which loses nothing", err)
	}
	return fmt.Errorf("rocksdb: %w", err)
}
