package bulk

import (
	"math/bits"
	"slices"
	"sync"
	"unsafe"

	"electrod/internal/size"
	"electrod/store"
	"electrod/sync/bulk/internal/runs"
)

// windowParts lets several blocks pass through the window at once.
const windowParts = 8

func partOf(k runs.Key) uint64 { return k.Hi % windowParts }

// window holds recent outputs, so that those spent young never reach the disk.
//
// It is only a shortcut. An output that it drops or overlooks goes to the runs,
// as does a spend that it cannot pair, and the join pairs them there. So its
// table may lose entries to collisions, and blocks may pass in any order.
type window [windowParts]windowPart

type windowPart struct {
	sync.Mutex
	ring  []coinRecord // the oldest is overwritten; a zero key marks a free place
	next  int
	used  int      // places that have been filled since the last drain
	table []uint32 // hash of an outpoint → its place in ring, if it is still there
}

func newWindow(memory size.Bytes) *window {
	const slotsPerCoin = 2
	coins := max(1, int(memory)/windowParts/int(unsafe.Sizeof(coinRecord{})+slotsPerCoin*4))
	w := new(window)
	for i := range w {
		w[i].ring = make([]coinRecord, coins)
		w[i].table = make([]uint32, coins*slotsPerCoin)
		adviseHugePages(w[i].ring)
		adviseHugePages(w[i].table)
	}
	return w
}

func (p *windowPart) slot(k runs.Key) *uint32 {
	i, _ := bits.Mul64(k.Hi, uint64(len(p.table)))
	return &p.table[i]
}

// pair takes in a block's outputs and spends, and appends to out what leaves the window.
func (p *windowPart) pair(outputs []coinRecord, spends []keyRecord, out *records) {
	p.Lock()
	defer p.Unlock()
	for i := range outputs {
		place := &p.ring[p.next]
		if place.Key != (runs.Key{}) {
			out.outputs = append(out.outputs, *place)
		}
		*place = outputs[i]
		*p.slot(outputs[i].Key) = uint32(p.next)
		p.next++
		if p.next == len(p.ring) {
			p.next = 0
		}
	}
	p.used = min(p.used+len(outputs), len(p.ring))
	// Looking all places up first, and then reading them all, lets the processor overlap their cache misses.
	out.places = out.places[:0]
	for _, spend := range spends {
		out.places = append(out.places, *p.slot(spend.Key))
	}
	for _, place := range out.places {
		out.touched += p.ring[place].Lo
	}
	for i, spend := range spends {
		place := &p.ring[out.places[i]]
		if place.SameID(spend.Key) {
			funding := historyRecord(place, place.Key, store.Funds)
			spending := historyRecord(place, spend.Key, store.Spends)
			out.history = append(out.history, funding, spending)
			place.Key = runs.Key{}
		} else {
			out.spends = append(out.spends, spend)
		}
	}
}

// historyRecord says that the transaction numbered in by has a role for output's script.
func historyRecord(output *coinRecord, by runs.Key, role store.Role) keyRecord {
	return keyRecord{Key: runs.NewKey(output.Payload.other(), by.Num(), uint8(role))}
}

// drain empties the part into w. Nothing may be pairing.
func (p *windowPart) drain(w *runs.Writer[coinPayload]) error {
	used := p.ring[:p.used]
	defer clear(used)
	p.next = 0
	p.used = 0
	return w.Add(slices.DeleteFunc(used, func(r coinRecord) bool { return r.Key == runs.Key{} }))
}
