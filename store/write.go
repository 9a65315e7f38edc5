package store

import (
	"strings"
	"time"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/disk"
)

// newWriteOptions are for use with outlastStall.
func newWriteOptions() *grocksdb.WriteOptions {
	opts := grocksdb.NewDefaultWriteOptions()
	opts.SetNoSlowdown(true)
	return opts
}

// outlastStall repeats a write for as long as RocksDB holds writes back to let its
// flushes and compactions catch up. The waiting is done here because a writer that
// waits inside RocksDB (9.10 and 11.8) blocks its recovery from a full disk, and so waits for ever.
func outlastStall(dir string, write func() error) error {
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := write()
		if err == nil || !strings.Contains(err.Error(), "Write stall") {
			return classify(err)
		}
		if err := disk.Need(dir, reserve); err != nil {
			return err
		}
		time.Sleep(pause)
	}
}
