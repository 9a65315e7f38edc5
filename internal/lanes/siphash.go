package lanes

import (
	"encoding/binary"
	"unsafe"

	"github.com/dchest/siphash"
)

// SipSum is the two words of a 128-bit SipHash-2-4.
type SipSum [2]uint64

// SipMessage is a hash, or a hash with a 32-bit number.
type SipMessage interface{ ~[32]byte | ~[36]byte }

// sipStart is what a SipHash kernel works out its lanes from. The generator repeats its layout.
type sipStart struct {
	state     [4]uint64
	tailShift uint64 // leaves, of a message's last 8 bytes, those after the 32nd
	sizeMark  uint64
}

// sipPath is one way to compute SipHash. The portable path has no lanes.
type sipPath struct {
	name  string
	lanes int
	// kernel hashes messages that lie end to end. count is a multiple of lanes, and not 0.
	kernel func(start *sipStart, messages *byte, size int, sums *SipSum, count int)
}

var chosenSip = append(sipPaths(), sipPath{name: "portable"})[0]

// SipHash sets each of sums from the message at the same place.
func SipHash[M SipMessage](key *[16]byte, messages []M, sums []SipSum) {
	var one M
	data := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(messages))), len(messages)*len(one))
	chosenSip.sum(key, data, len(one), sums[:len(messages)])
}

func (p *sipPath) sum(key *[16]byte, data []byte, size int, sums []SipSum) {
	k0 := binary.LittleEndian.Uint64(key[:8])
	k1 := binary.LittleEndian.Uint64(key[8:])
	var inLanes int
	if p.kernel != nil && len(sums) >= p.lanes {
		inLanes = len(sums) - len(sums)%p.lanes
		p.kernel(newSipStart(k0, k1, size), &data[0], size, &sums[0], inLanes)
	}
	for i := inLanes; i < len(sums); i++ {
		sums[i][0], sums[i][1] = siphash.Hash128(k0, k1, data[i*size:][:size])
	}
}

func newSipStart(k0, k1 uint64, size int) *sipStart {
	const wideOutput = 0xee
	return &sipStart{
		state: [4]uint64{ // "somepseudorandomlygeneratedbytes"
			k0 ^ 0x736f6d6570736575,
			k1 ^ 0x646f72616e646f6d ^ wideOutput,
			k0 ^ 0x6c7967656e657261,
			k1 ^ 0x7465646279746573,
		},
		tailShift: uint64(40-size) * 8,
		sizeMark:  uint64(size) << 56,
	}
}
