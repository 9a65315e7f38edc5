// Package elastic is ElasticBF (Li et al., USENIX ATC 2019): Bloom filters that
// spend a fixed amount of memory where the lookups are.
//
// A table's keys are cut into segments. Each has several small, independent filters
// (units), of which some are in memory. One "no" from any of them saves a read.
// Units are either stored with the table, or built from a page that was just read in vain.
package elastic

import (
	"math"

	"electrod/internal/shortid"
)

// The shape of a segment's filters.
const (
	Units      = 6
	BitsPerKey = 4 // in each unit
	probes     = 3
	probeBits  = 21 // of one 64-bit hash
)

// UnitErrorRate is the share of absent keys that one unit lets through.
var UnitErrorRate = math.Pow(1-math.Exp(-float64(probes)/BitsPerKey), probes)

// Unit is one Bloom filter.
type Unit []byte

// UnitSize is the length of each unit of a segment.
func UnitSize(keys int) int { return (keys*BitsPerKey + 7) / 8 }

// Digest is an ID folded to one word.
type Digest uint64

// NewDigest uses the ID's last eight bytes. IDs are keyed hashes, and those
// of one segment differ little in their first three.
func NewDigest(id shortid.Words) Digest { return Digest(id.Hi<<24 | id.Lo>>40) }

// hash is the nth output of SplitMix64 seeded with the digest, so the units of a segment err independently.
func (d Digest) hash(n int) uint64 {
	h := uint64(d) + uint64(n+1)*0x9e3779b97f4a7c15
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return h ^ h>>31
}

func (u Unit) bit(hash uint64, probe int) uint64 {
	return (hash >> (probe * probeBits) & (1<<probeBits - 1)) * uint64(8*len(u)) >> probeBits
}

// Build makes unit n of a segment.
func Build(n int, keys []Digest) Unit {
	u := make(Unit, UnitSize(len(keys)))
	for _, key := range keys {
		hash := key.hash(n)
		for probe := range probes {
			bit := u.bit(hash, probe)
			u[bit/8] |= 1 << (bit % 8)
		}
	}
	return u
}

// MayContain asks u, which must be unit n of its segment and not empty.
func (u Unit) MayContain(n int, key Digest) bool {
	hash := key.hash(n)
	for probe := range probes {
		bit := u.bit(hash, probe)
		if u[bit/8]&(1<<(bit%8)) == 0 {
			return false
		}
	}
	return true
}
