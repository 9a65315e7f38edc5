package runs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"

	"electrod/internal/disk"
	"electrod/internal/size"
)

// Lengths is how much of each shard's file counts.
type Lengths [Shards]size.Bytes

// Total sums the lengths.
func (l *Lengths) Total() (total size.Bytes) {
	for _, n := range l {
		total += n
	}
	return total
}

// Stream is one file of runs for each shard. Files are open only while in use.
type Stream[P any] struct {
	format    *Format[P]
	dir, name string
	shards    [Shards]struct {
		sync.Mutex
		length int64
		dirty  bool
	}
}

// Open cuts the stream's files back to their committed lengths.
func Open[P any](dir, name string, format *Format[P], committed *Lengths) (*Stream[P], error) {
	s := &Stream[P]{format: format, dir: dir, name: name}
	for shard, length := range committed {
		s.shards[shard].length = int64(length)
		if length == 0 {
			if err := s.Remove(shard); err != nil {
				return nil, err
			}
			continue
		}
		info, err := os.Stat(s.path(shard))
		if errors.Is(err, fs.ErrNotExist) || (err == nil && info.Size() < int64(length)) {
			return nil, fmt.Errorf("%w: %s is missing or cut short", errDamaged, s.path(shard))
		}
		if err := errors.Join(err, os.Truncate(s.path(shard), int64(length))); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Stream[P]) path(shard int) string {
	return filepath.Join(s.dir, fmt.Sprintf("%s-%02d", s.name, shard))
}

// Remove deletes a shard's file.
func (s *Stream[P]) Remove(shard int) error {
	s.shards[shard].length = 0
	return os.RemoveAll(s.path(shard))
}

// writeRun writes sorted records as one run.
func (s *Stream[P]) writeRun(shard int, sorted []Record[P], buf []byte) error {
	return s.appendRun(shard, lowestTail(sorted), buf, func(e *encoder[P]) {
		for i := range sorted {
			e.put(&sorted[i])
		}
	})
}

func lowestTail[P any](records []Record[P]) uint64 {
	lowest := uint64(tailMask)
	for i := range records {
		lowest = min(lowest, records[i].Lo&tailMask)
	}
	return lowest
}

// appendRun adds a run of whatever fill puts in it.
func (s *Stream[P]) appendRun(shard int, base uint64, buf []byte, fill func(*encoder[P])) error {
	state := &s.shards[shard]
	state.Lock()
	defer state.Unlock()
	file, err := os.OpenFile(s.path(shard), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	e := newEncoder(s.format, file, state.length, base, buf)
	fill(e)
	end, err := e.finish()
	disk.StartWriteback(file, state.length, end-state.length)
	state.length = end
	state.dirty = true
	return errors.Join(err, file.Close())
}

// sync makes the runs durable and reports their lengths. Nothing may be appending.
func (s *Stream[P]) sync() (lengths Lengths, err error) {
	var group errgroup.Group
	group.SetLimit(8) // syncs that wait together share a journal commit
	for shard := range s.shards {
		state := &s.shards[shard]
		lengths[shard] = size.Bytes(state.length)
		if state.dirty {
			state.dirty = false
			group.Go(func() error { return disk.Sync(s.path(shard)) })
		}
	}
	return lengths, errors.Join(group.Wait(), disk.Sync(s.dir))
}
