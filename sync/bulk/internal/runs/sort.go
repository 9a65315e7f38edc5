package runs

import "math/bits"

const (
	maxDigitBits = 11 // a scatter over more buckets than this leaves the CPU's first cache
	smallBucket  = 16 // left to the insertion sort
)

// sorter is a most-significant-digit radix sort. It skips the bits that all keys
// share, so a run that is mostly one busy script sorts as fast as random IDs do.
type sorter[P any] struct {
	spare  []Record[P]
	counts []uint32 // a stack, one frame for each level of recursion
}

// sort returns the records in order, either in their own memory or in the sorter's.
func (s *sorter[P]) sort(records []Record[P]) (sorted []Record[P]) {
	if len(records) <= smallBucket {
		insertionSort(records)
		return records
	}
	if len(s.spare) < len(records) {
		s.spare = make([]Record[P], len(records))
	}
	sorted = s.spare[:len(records)]
	s.sortInto(sorted, records)
	return sorted
}

// sortInto spoils records, whose memory the next level uses.
func (s *sorter[P]) sortInto(sorted, records []Record[P]) {
	frame := len(s.counts)
	var start, unsorted uint32
	for _, end := range s.scatter(sorted, records) {
		if end-start > smallBucket {
			insertionSort(sorted[unsorted:start])
			bucket := records[:end-start]
			copy(bucket, sorted[start:end])
			s.sortInto(sorted[start:end], bucket)
			unsorted = end
		}
		start = end
	}
	insertionSort(sorted[unsorted:start])
	s.counts = s.counts[:frame]
}

func insertionSort[P any](records []Record[P]) {
	for i := 1; i < len(records); i++ {
		if !records[i].Less(records[i-1].Key) {
			continue
		}
		r := records[i]
		j := i
		for j > 0 && r.Less(records[j-1].Key) {
			records[j] = records[j-1]
			j--
		}
		records[j] = r
	}
}

// scatter copies records into buckets by their leading digit. It pushes the buckets' ends on the stack,
// and returns them. If all keys are equal there are none.
func (s *sorter[P]) scatter(buckets, records []Record[P]) (ends []uint32) {
	var differ Key
	first := records[0].Key
	for i := range records {
		differ.Hi |= records[i].Hi ^ first.Hi
		differ.Lo |= records[i].Lo ^ first.Lo
	}
	if differ == (Key{}) {
		copy(buckets, records)
		return nil
	}
	width := min(maxDigitBits, bits.Len(uint(len(records))))
	mask := uint64(1)<<width - 1
	// The digit comes from the first word in which keys differ. Masks choose it without a branch.
	var hiMask, loMask uint64
	var top int
	if differ.Hi != 0 {
		hiMask = mask
		top = bits.Len64(differ.Hi)
	} else {
		loMask = mask
		top = bits.Len64(differ.Lo)
	}
	shift := uint(max(0, top-width)) & 63

	frame := len(s.counts)
	s.counts = append(s.counts, make([]uint32, 1<<width)...)
	ends = s.counts[frame:]
	for i := range records {
		ends[records[i].Hi>>shift&hiMask|records[i].Lo>>shift&loMask]++
	}
	var total uint32
	for digit, n := range ends {
		ends[digit] = total
		total += n
	}
	for i := range records {
		digit := records[i].Hi>>shift&hiMask | records[i].Lo>>shift&loMask
		buckets[ends[digit]] = records[i]
		ends[digit]++
	}
	return ends
}
