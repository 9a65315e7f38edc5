package electrum

import (
	"crypto/sha256"
	"encoding"
	"hash"
	"math"
	"strconv"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store"
)

// status is the hash of a script's history, in digest order. It is zero for an empty one.
type status [sha256.Size]byte

func (o *Output) status(s status) {
	if s == (status{}) {
		o.raw("null")
	} else {
		o.hex("", s[:])
	}
}

// statusPrefix is the SHA-256 state after a script's history up to a block. It
// serves any view whose chain has that block, and so outlives no rollback.
type statusPrefix struct {
	height chain.Height
	block  chain.BlockHash
	state  []byte
}

// deepHistory is the length from which a prefix is worth keeping.
const deepHistory = 64

// statusHasher creates its digest only for the first entry, as most scripts have none.
type statusHasher struct {
	digest  hash.Hash
	entries int
	text    []byte
}

func (h *statusHasher) add(id chain.TxID, height chain.Height) {
	if h.digest == nil {
		h.digest = sha256.New()
	}
	h.text = append(strconv.AppendInt(append(chain.AppendHash(h.text[:0], id), ':'), int64(height), 10), ':')
	h.digest.Write(h.text)
	h.entries++
}

// status costs work in proportion to what is new since the script was last asked about.
func (t *Responder) status(id shortid.ScriptID) (s status, err error) {
	var h statusHasher
	from, err := t.resumeStatus(id, &h)
	if err != nil {
		return s, err
	}
	if err := t.view.Chain.History(id, from, math.MaxInt32, func(e store.HistoryEntry) error {
		h.add(e.ID, e.Height)
		return t.step()
	}); err != nil {
		return s, err
	}
	if h.entries >= deepHistory || (from > 0 && h.entries > 0) {
		state, err := h.digest.(encoding.BinaryMarshaler).MarshalBinary()
		if err != nil {
			return s, err
		}
		tip := t.view.Chain.Tip()
		t.statuses.Add(id, statusPrefix{tip.Height, tip.Hash, state})
	}
	for _, tx := range t.view.Pool.History(id) {
		h.add(tx.ID, tx.Height())
	}
	if h.digest != nil {
		s = status(h.digest.Sum(h.text[:0]))
	}
	return s, nil
}

// resumeStatus loads a cached prefix if one fits the view, and returns the height to go on from.
func (t *Responder) resumeStatus(id shortid.ScriptID, h *statusHasher) (chain.Height, error) {
	prefix, ok := t.statuses.Get(id)
	if !ok || prefix.height > t.view.Chain.Tip().Height {
		return 0, nil
	}
	if block, err := t.view.Chain.BlockHash(prefix.height); block != prefix.block || err != nil {
		return 0, err
	}
	h.digest = sha256.New()
	return prefix.height + 1, h.digest.(encoding.BinaryUnmarshaler).UnmarshalBinary(prefix.state)
}
