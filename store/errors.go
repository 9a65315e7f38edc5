package store

import (
	"errors"
	"fmt"
	"strings"

	"electrod/store/internal/rocks"
)

var (
	// ErrDamaged marks an index whose files fail a checksum or contradict each other.
	ErrDamaged = rocks.ErrDamaged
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

// lacksLinks reports whether a hard link was refused. RocksDB copies by itself
// after some such errors, but not after the one that exFAT and FAT give.
func lacksLinks(err error) bool {
	return err != nil && strings.Contains(err.Error(), "while link file")
}
