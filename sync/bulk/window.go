package bulk

import (
	"math/bits"
	"sync"
	"unsafe"

	"electrod/internal/size"
	"electrod/store"
	"electrod/sync/bulk/internal/hugepages"
	"electrod/sync/bulk/internal/runs"
)

// windowParts lets several blocks pass through the window at once.
const windowParts = 8

func partOf(k runs.Key) uint64 { return k.Hi % windowParts }

// window holds unspent outputs, so that those spent young never reach the disk.
//
// It is only a shortcut. An output that it drops goes to the runs, as does a
// spend that it cannot pair, and the join pairs them there. So a full bucket
// simply drops its oldest, and blocks may pass in any order.
type window struct {
	parts  [windowParts]windowPart
	memory []bucket
}

// windowPart is a hash table. It starts small, so that few coins stay in the processor's cache.
type windowPart struct {
	sync.Mutex
	room      []bucket
	table     []bucket // the start of room, which is empty after it
	doublings int      // that are left until the table fills the room
	coins     int
}

// bucket fills two cache lines. A zero key marks a free place.
type bucket struct {
	coins [3]coinRecord
	_     [8]byte
}

// newWindow makes a window that the caller must release.
func newWindow(memory size.Bytes) *window {
	const smallTable = 512
	buckets := max(1, int(memory)/windowParts/int(unsafe.Sizeof(bucket{})))
	doublings := bits.Len(uint(buckets / (2 * smallTable)))
	first := buckets >> doublings
	buckets = first << doublings
	w := &window{memory: hugepages.Make[bucket](windowParts * buckets)}
	for i := range w.parts {
		room := w.memory[i*buckets:][:buckets]
		w.parts[i] = windowPart{room: room, table: room[:first], doublings: doublings}
	}
	return w
}

func (w *window) release() { hugepages.Release(w.memory) }

// bucket needs no hash function, as an ID is already a keyed hash.
func (p *windowPart) bucket(k runs.Key) *bucket {
	i, _ := bits.Mul64(k.Hi, uint64(len(p.table)))
	return &p.table[i]
}

// touch reads both of a bucket's cache lines.
func (b *bucket) touch() uint64 { return b.coins[0].Hi + b.coins[2].Hi }

// oldest is a free place if there is one, since its number is 0.
func (b *bucket) oldest() *coinRecord {
	const placeBits = 2
	least := min(b.coins[0].Num()<<placeBits, b.coins[1].Num()<<placeBits|1, b.coins[2].Num()<<placeBits|2)
	return &b.coins[least&(1<<placeBits-1)]
}

// candidate is the place where a coin is, if it is here.
func (b *bucket) candidate(k runs.Key) *coinRecord {
	var place int
	if b.coins[1].Hi == k.Hi {
		place = 1
	}
	if b.coins[2].Hi == k.Hi {
		place = 2
	}
	return &b.coins[place]
}

// pair takes in a block's outputs and spends, and appends to out what leaves the window.
func (p *windowPart) pair(outputs []coinRecord, spends []keyRecord, out *records) {
	p.Lock()
	defer p.Unlock()
	// At one coin for two buckets, about one new coin in seventy finds its bucket full.
	for p.doublings > 0 && p.coins+len(outputs) > len(p.table)/2 {
		p.double()
	}
	// Reading all the buckets first lets the processor overlap their cache misses.
	var touched uint64
	for i := range outputs {
		touched += p.bucket(outputs[i].Key).touch()
	}
	for i := range spends {
		touched += p.bucket(spends[i].Key).touch()
	}
	out.touched = touched

	for i := range outputs {
		place := p.bucket(outputs[i].Key).oldest()
		if place.Key == (runs.Key{}) {
			p.coins++
		} else {
			out.outputs = append(out.outputs, *place)
		}
		*place = outputs[i]
	}
	for _, spend := range spends {
		place := p.bucket(spend.Key).candidate(spend.Key)
		if place.SameID(spend.Key) {
			out.history = append(out.history, spentRecord(place, spend.Key))
			place.Key = runs.Key{}
			p.coins--
		} else {
			out.spends = append(out.spends, spend)
		}
	}
}

// double splits bucket i into 2i and 2i+1. From the top down, those have been emptied.
func (p *windowPart) double() {
	old := p.table
	p.table = p.room[:2*len(old)]
	p.doublings--
	for i := len(old) - 1; i >= 0; i-- {
		moving := old[i]
		old[i] = bucket{}
		for j := range moving.coins {
			coin := &moving.coins[j]
			if coin.Key != (runs.Key{}) {
				p.bucket(coin.Key).coins[j] = *coin
			}
		}
	}
}

// fundedRecord says that output's transaction funds its script.
func fundedRecord(output *coinRecord) historyRecord {
	return historyRecord{Key: runs.NewKey(output.Payload.other(), output.Num(), uint8(store.Funds))}
}

// spentRecord also says that the transaction numbered in by spends from that script.
func spentRecord(output *coinRecord, by runs.Key) historyRecord {
	return historyRecord{Key: fundedRecord(output).Key, Payload: runs.NewTwin(by.Num(), uint8(store.Spends))}
}

// drain empties the part into w. Nothing may be pairing.
func (p *windowPart) drain(w *runs.Writer[coinPayload]) error {
	const batch = 4096
	var coins []coinRecord
	for i := range p.table {
		for j := range p.table[i].coins {
			coin := &p.table[i].coins[j]
			if coin.Key != (runs.Key{}) {
				coins = append(coins, *coin)
				coin.Key = runs.Key{}
			}
		}
		if len(coins) >= batch {
			if err := w.Add(coins); err != nil {
				return err
			}
			coins = coins[:0]
		}
	}
	p.coins = 0
	return w.Add(coins)
}
