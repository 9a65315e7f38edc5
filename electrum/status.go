package electrum

import (
	"crypto/sha256"
	"encoding"
	"hash"
	"strconv"
	"sync"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/query"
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

type statusHasher struct {
	digest  hash.Hash
	entries int // that were added, and not resumed from
	text    []byte
	visit   func(query.HistoryEntry) error // add, bound once
}

var statusHashers = sync.Pool{New: func() any {
	h := &statusHasher{digest: sha256.New()}
	h.visit = h.add
	return h
}}

func (h *statusHasher) add(entry query.HistoryEntry) error {
	text := chain.AppendHash(h.text[:0], entry.TxID)
	text = append(text, ':')
	text = strconv.AppendInt(text, int64(entry.Height), 10)
	text = append(text, ':')
	h.digest.Write(text)
	h.text = text
	h.entries++
	return nil
}

// status costs work in proportion to what is new since the script was last asked about.
func (r *Responder) status(id shortid.ScriptID) (s status, err error) {
	if known, ok := r.prepared.statuses[id]; ok {
		return known, nil
	}
	h := statusHashers.Get().(*statusHasher)
	defer statusHashers.Put(h)
	h.digest.Reset()
	h.entries = 0
	from, err := r.resumeStatus(id, h)
	if err != nil {
		return s, err
	}
	tip := r.view.Tip()
	if err := r.view.History(id, from, tip.Height+1, h.visit); err != nil {
		return s, err
	}
	if h.entries >= deepHistory || (from > 0 && h.entries > 0) {
		state, err := h.digest.(encoding.BinaryMarshaler).MarshalBinary()
		if err != nil {
			return s, err
		}
		r.statuses.Add(id, statusPrefix{tip.Height, tip.Hash, state})
	}
	if err := r.view.MempoolHistory(id, h.visit); err != nil {
		return s, err
	}
	if from > 0 || h.entries > 0 {
		h.text = h.digest.Sum(h.text[:0])
		s = status(h.text)
	}
	return s, nil
}

// resumeStatus loads a cached prefix if one fits the view, and returns the height to go on from.
func (r *Responder) resumeStatus(id shortid.ScriptID, h *statusHasher) (chain.Height, error) {
	prefix, ok := r.statuses.Get(id)
	if !ok || prefix.height > r.view.Tip().Height {
		return 0, nil
	}
	block, err := r.view.BlockHash(prefix.height)
	if err != nil || block != prefix.block {
		return 0, err
	}
	return prefix.height + 1, h.digest.(encoding.BinaryUnmarshaler).UnmarshalBinary(prefix.state)
}
