package bulk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/store"
	"electrod/sync/bulk/internal/runs"
)

// coinPayload is what a record keyed by one of a coin's two IDs lacks.
type coinPayload struct {
	value   chain.Amount
	otherHi uint64
	otherLo uint32
	index   chain.OutIndex
}

func (p *coinPayload) set(other shortid.Words, index chain.OutIndex, value chain.Amount) {
	p.value = value
	p.otherHi = other.Hi
	p.otherLo = uint32(other.Lo >> 32)
	p.index = index
}

func (p *coinPayload) other() shortid.Words {
	return shortid.Words{Hi: p.otherHi, Lo: uint64(p.otherLo) << 32}
}

type (
	keyRecord     = runs.Record[runs.None]
	historyRecord = runs.Record[runs.Twin]
	coinRecord    = runs.Record[coinPayload]
)

// The flags of a record in the coins stream say which ID is its key.
const (
	byOutpoint = 0
	byScript   = 1
)

var (
	keyFormat  = &runs.Format[runs.None]{IDSize: shortid.Size}
	txidFormat = &runs.Format[runs.None]{IDSize: shortid.TxPrefixSize}
	coinFormat = &runs.Format[coinPayload]{
		IDSize: shortid.Size,
		Put: func(dst []byte, p *coinPayload) int {
			p.other().Put((*[shortid.Size]byte)(dst))
			n := shortid.Size + binary.PutUvarint(dst[shortid.Size:], uint64(p.index))
			return n + binary.PutUvarint(dst[n:], uint64(p.value))
		},
		Get: func(src []byte, p *coinPayload) int {
			p.otherHi = binary.BigEndian.Uint64(src)
			p.otherLo = binary.BigEndian.Uint32(src[8:]) &^ 0xff
			index, n := binary.Uvarint(src[shortid.Size:][:binary.MaxVarintLen32])
			value, m := binary.Uvarint(src[shortid.Size+n:][:binary.MaxVarintLen64])
			p.index = chain.OutIndex(index)
			p.value = chain.Amount(value)
			return shortid.Size + n + max(m, 0) // on damage, the run's checksum fails
		},
	}
)

type stage uint8

const (
	collecting stage = iota
	joining
	building
)

// resumeState is what the sync commits beside the store's tip, to go on from there after a stop.
type resumeState struct {
	Stage  stage
	Shard  uint8      // the first that this stage has not finished
	Merged size.Bytes // of runs used up so far, for the progress report

	Outputs, Spends runs.Lengths // by outpoint: what the window did not pair
	History         runs.Lengths // by script
	Txids           runs.Lengths // by txid prefix
	Coins           runs.Lengths // by outpoint and by script: what the join left over
}

func (r *resumeState) encode() []byte {
	saved, _ := binary.Append(nil, binary.BigEndian, r) // fails only for a field of variable size
	return saved
}

func decodeResumeState(saved []byte) (resumeState, error) {
	var r resumeState
	if bytes.Equal(saved, store.NotStarted) {
		return r, nil
	}
	n, err := binary.Decode(saved, binary.BigEndian, &r)
	if err != nil || n != len(saved) || r.Stage > building || int(r.Shard) >= runs.Shards {
		return r, fmt.Errorf("%w: the first sync's resume state is malformed", store.ErrDamaged)
	}
	return r, nil
}

// workspace is the sync's files, cut back to a resume state.
type workspace struct {
	*Sync
	resumeState
	outputs, coins         *runs.Stream[coinPayload]
	spends, history, txids *runs.Stream[runs.None]
}

func resume(s *Sync, dir string, saved []byte) (*workspace, error) {
	state, err := decodeResumeState(saved)
	if err != nil {
		return nil, err
	}
	w := &workspace{Sync: s, resumeState: state}
	if err := errors.Join(os.MkdirAll(dir, 0o700), disk.Sync(s.DataDir)); err != nil {
		return nil, err
	}
	var errs [5]error
	w.outputs, errs[0] = runs.Open(dir, "outputs", coinFormat, &w.Outputs)
	w.spends, errs[1] = runs.Open(dir, "spends", keyFormat, &w.Spends)
	w.history, errs[2] = runs.Open(dir, "history", keyFormat, &w.History)
	w.txids, errs[3] = runs.Open(dir, "txids", txidFormat, &w.Txids)
	w.coins, errs[4] = runs.Open(dir, "coins", coinFormat, &w.Coins)
	return w, errors.Join(errs[:]...)
}
