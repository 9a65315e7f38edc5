package rocks

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/disk"
	"electrod/internal/size"
	"electrod/internal/wait"
)

// ErrDamaged marks a database whose files fail a checksum or contradict each other.
var ErrDamaged = errors.New("the index is damaged")

// Reserve is the free space below which the store stops writing, so that
// RocksDB's own flushes seldom meet a full disk.
const Reserve = 16 * size.MiB

// Classify sorts a RocksDB error by its text, which is all that the C API gives.
// The text of a checksum failure names the file.
func Classify(err error) error {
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

// ClassifyOpen is Classify for opening an index, whose files name each other.
func ClassifyOpen(err error) error {
	if strings.Contains(err.Error(), "No such file") {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return Classify(err)
}

// NewWriteOptions are for use with OutlastStall.
func NewWriteOptions() *grocksdb.WriteOptions {
	opts := grocksdb.NewDefaultWriteOptions()
	opts.SetNoSlowdown(true)
	return opts
}

// OutlastStall repeats a write for as long as RocksDB holds writes back to let its
// flushes and compactions catch up. The waiting is done here because a writer that
// waits inside RocksDB (9.10 and 11.8) blocks its recovery from a full disk, and so waits for ever.
func OutlastStall(dir string, write func() error) error {
	backoff := wait.Backoff{First: time.Millisecond, Longest: 50 * time.Millisecond}
	for {
		err := write()
		if err == nil || !strings.Contains(err.Error(), "Write stall") {
			return Classify(err)
		}
		if err := disk.Need(dir, Reserve); err != nil {
			return err
		}
		time.Sleep(backoff.Next())
	}
}
