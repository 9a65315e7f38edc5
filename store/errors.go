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
	// ErrNotMigrated marks an index that must be brought to this build's format first.
	ErrNotMigrated = errors.New("the index is of an older format; run electrod index to upgrade it")
	// ErrNotIndexed marks a question for an optional index that is absent or behind the tip.
	ErrNotIndexed = errors.New("an optional index is absent or has not caught up")
	// ErrNotFound marks a height or transaction that is not in the chain.
	ErrNotFound = errors.New("not in the chain")

	errFirstSync = errors.New("the first sync has not finished; run electrod index")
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
	case strings.Contains(err.Error(), "Seen error"):
		// RocksDB 7.8 keeps a log that it failed to write, if it had nothing to flush.
		const cure = "restart electrod, which loses nothing"
		return fmt.Errorf("RocksDB cannot go on after a failed write, as to a full disk (%w); %s", err, cure)
	}
	return fmt.Errorf("rocksdb: %w", err)
}

// lacksLinks reports whether a hard link was refused. RocksDB copies by itself
// after some such errors, but not after the one that exFAT and FAT give.
func lacksLinks(err error) bool {
	return err != nil && strings.Contains(err.Error(), "while link file")
}

// classifyOpen is classify for opening an index, whose files name each other.
func classifyOpen(err error) error {
	if strings.Contains(err.Error(), "No such file") {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return classify(err)
}
