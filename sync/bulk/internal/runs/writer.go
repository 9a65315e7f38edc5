package runs

import (
	"sync"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"electrod/internal/size"
)

const ioBufferSize = 128 << 10

// Writer keeps a buffer for each shard of a Stream. Whoever fills one sorts it
// and writes it as a run, while others go on adding. It is safe for concurrent use.
type Writer[P any] struct {
	stream  *Stream[P]
	perRun  int
	workers int

	mu      sync.Mutex
	buffers [Shards][]Record[P]
	idle    []*flusher[P]
}

// flusher is the memory that writing one run takes.
type flusher[P any] struct {
	sorter[P]
	records []Record[P]
	io      []byte
}

// NewWriter makes a Writer that stays within memory when used by so many goroutines.
func NewWriter[P any](s *Stream[P], memory size.Bytes, workers int) *Writer[P] {
	perRun := int(memory) / int(unsafe.Sizeof(Record[P]{})) / (Shards + 2*workers)
	return &Writer[P]{stream: s, perRun: max(perRun, 2), workers: workers}
}

// Add takes records in any order.
func (w *Writer[P]) Add(records []Record[P]) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range records {
		shard := records[i].shard()
		buffer := &w.buffers[shard]
		if *buffer == nil {
			*buffer = make([]Record[P], 0, w.perRun)
		}
		*buffer = append(*buffer, records[i])
		if len(*buffer) == w.perRun {
			if err := w.spillLocked(int(shard)); err != nil {
				return err
			}
		}
	}
	return nil
}

// spillLocked swaps a shard's buffer for an empty one, and drops the lock while it writes the run.
func (w *Writer[P]) spillLocked(shard int) error {
	var f *flusher[P]
	if len(w.idle) > 0 {
		last := len(w.idle) - 1
		f = w.idle[last]
		w.idle = w.idle[:last]
	} else {
		f = &flusher[P]{io: make([]byte, ioBufferSize)}
	}
	f.records, w.buffers[shard] = w.buffers[shard], f.records[:0]
	w.mu.Unlock()
	f.sort(f.records)
	err := w.stream.appendRun(shard, f.records, f.io)
	w.mu.Lock()
	w.idle = append(w.idle, f)
	return err
}

// Commit writes and syncs all that was added, and returns the lengths to
// record. Nothing may be adding.
func (w *Writer[P]) Commit() (Lengths, error) {
	var group errgroup.Group
	group.SetLimit(w.workers)
	for shard := range Shards {
		group.Go(func() error {
			w.mu.Lock()
			defer w.mu.Unlock()
			if len(w.buffers[shard]) == 0 {
				return nil
			}
			return w.spillLocked(shard)
		})
	}
	if err := group.Wait(); err != nil {
		return Lengths{}, err
	}
	return w.stream.sync()
}
