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
	sync func() (Lengths, error)
	// idle has a flusher for each worker that is not writing a run.
	idle chan *flusher[P]

	mu      sync.Mutex
	buffers [Shards][]Record[P]
}

// runWriter writes sorted records as one run, by way of buf.
type runWriter[P any] func(shard int, sorted []Record[P], buf []byte) error

// flusher is the memory that writing one run takes.
type flusher[P any] struct {
	sorter[P]
	records []Record[P]
	write   runWriter[P]
	io      []byte
}

// NewWriter makes a Writer that stays within memory, and that so many goroutines can use without waiting.
func NewWriter[P any](s *Stream[P], memory size.Bytes, workers int) *Writer[P] {
	return newWriter(func() runWriter[P] { return s.writeRun }, s.sync, memory, workers, 0)
}

func newWriter[P any](
	newRunWriter func() runWriter[P], sync func() (Lengths, error), memory size.Bytes, workers, spareBuffers int,
) *Writer[P] {
	buffers := Shards + 2*workers
	perRun := max(2, int(memory)/int(unsafe.Sizeof(Record[P]{}))/(buffers+spareBuffers*workers))
	w := &Writer[P]{sync: sync}
	unused := make([]Record[P], buffers*perRun)
	nextBuffer := func() []Record[P] {
		buffer := unused[:perRun:perRun]
		unused = unused[perRun:]
		return buffer
	}
	for shard := range w.buffers {
		w.buffers[shard] = nextBuffer()[:0]
	}
	w.idle = make(chan *flusher[P], workers)
	for range workers {
		f := &flusher[P]{records: nextBuffer(), write: newRunWriter(), io: make([]byte, ioBufferSize)}
		f.spare = nextBuffer()
		w.idle <- f
	}
	return w
}

// Add takes records in any order.
func (w *Writer[P]) Add(records []Record[P]) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range records {
		shard := records[i].shard()
		buffer := &w.buffers[shard]
		used := len(*buffer)
		*buffer = (*buffer)[:used+1]
		(*buffer)[used] = records[i]
		if used+1 == cap(*buffer) {
			if err := w.spillLocked(int(shard)); err != nil {
				return err
			}
		}
	}
	return nil
}

// spillLocked swaps a shard's buffer for an empty one, and drops the lock while it writes the run.
func (w *Writer[P]) spillLocked(shard int) error {
	f := <-w.idle
	f.records, w.buffers[shard] = w.buffers[shard], f.records[:0]
	w.mu.Unlock()
	err := f.write(shard, f.sort(f.records), f.io)
	w.idle <- f
	w.mu.Lock()
	return err
}

// Commit writes and syncs all that was added, and returns the lengths to
// record. Nothing may be adding.
func (w *Writer[P]) Commit() (Lengths, error) {
	var group errgroup.Group
	group.SetLimit(cap(w.idle))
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
	return w.sync()
}
