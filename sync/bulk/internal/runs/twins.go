package runs

import (
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
)

// Twin is the number and flags of a second key with the same ID as its record's, or 0 for none.
// Most coins make two entries of one script's history, which so are buffered and sorted as one.
type Twin uint64

// NewTwin packs a twin. The number and the flags must not both be 0.
func NewTwin(num chain.TxNum, flags uint8) Twin { return Twin(NewKey(shortid.Words{}, num, flags).Lo) }

// NewTwinWriter is NewWriter for records that each stand for one key or two.
func NewTwinWriter(s *Stream[None], memory size.Bytes, workers int) *Writer[Twin] {
	newRunWriter := func() runWriter[Twin] { return (&twinWriter{stream: s}).write }
	// The twins of a run that is all one script take two more buffers to sort.
	return newWriter(newRunWriter, s.sync, memory, workers, 2)
}

// twinWriter makes runs of plain keys.
type twinWriter struct {
	stream *Stream[None]
	sorter sorter[None]
	twins  []Record[None]
}

func (w *twinWriter) write(shard int, sorted []Record[Twin], buf []byte) error {
	base := lowestTail(sorted)
	for i := range sorted {
		base = min(base, uint64(sorted[i].Payload)-1) // 0 wraps round, and so is left out
	}
	return w.stream.appendRun(shard, base, buf, func(e *encoder[None]) {
		for len(sorted) > 0 {
			sorted = w.putID(e, sorted)
		}
	})
}

// putID writes the keys and the twins that have the first record's ID, and returns the other records.
func (w *twinWriter) putID(e *encoder[None], records []Record[Twin]) (rest []Record[Twin]) {
	first := records[0].Key
	count := 0
	twins := w.twins[:0]
	for count < len(records) && records[count].SameID(first) {
		twin := records[count].Payload
		if twin != 0 {
			twins = append(twins, Record[None]{Key: Key{first.Hi, first.Lo&^tailMask | uint64(twin)}})
		}
		count++
	}
	w.twins = twins
	if len(twins) > 1 {
		twins = w.sorter.sort(twins)
	}
	for i := range records[:count] {
		for len(twins) > 0 && twins[0].Lo < records[i].Lo {
			e.putKey(twins[0].Key)
			twins = twins[1:]
		}
		e.putKey(records[i].Key)
	}
	for i := range twins {
		e.putKey(twins[i].Key)
	}
	return records[count:]
}
