package scan

import (
	"context"
	"runtime"
	"slices"
	"sort"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"electrod/internal/chain"
	"electrod/internal/panics"
	"electrod/internal/silent"
	"electrod/query"
	"electrod/store"
	"electrod/sync/mempool"
)

// scanCores leaves one core to the other wallets.
var scanCores = max(1, runtime.GOMAXPROCS(0)-1)

const (
	// turnRows is what a scan does in one turn at a core: a few hundredths of a second at most.
	turnRows = 4 * silent.BatchSize
	// maxTrail bounds the blocks that a scan remembers, to go back to after a reorg.
	maxTrail = 200
)

// Payment is a transaction that pays a silent-payment wallet. Its height is 0 in the mempool.
type Payment struct {
	Height chain.Height
	TxID   chain.TxID
	Tweak  silent.PublicKey
}

// Scan looks for one wallet's silent payments, a step at a time. It belongs to one goroutine at a time.
type Scan struct {
	service     *Service
	wallet      *silent.Wallet
	first, last chain.Height

	trail   []chain.BlockID // where recent steps ended
	below   []chain.BlockID // ever further below first, lowest first, to go back to if a reorg takes the whole trail
	arrival mempool.Arrival
	told    map[chain.TxID]bool // of the mempool, and so not again when they are mined
	worked  atomic.Int64
}

// HeightAt gives a block before which none was mined after a time.
func HeightAt(v query.View, at time.Time) (height chain.Height, err error) {
	const clockSlack, disorder = 2 * time.Hour, 11 // miners' clocks differ, so blocks' times are not quite in order
	found := sort.Search(int(v.Tip().Height), func(i int) bool {
		header, failure := v.Header(chain.Height(i))
		if failure != nil {
			err = failure
		}
		return header.UnixTime() >= at.Add(-clockSlack).Unix()
	})
	return chain.Height(max(0, found-disorder)), err
}

// State is where a scan stands in a view.
type State int

// The states.
const (
	Scanning State = iota // another step can be taken at once
	Waiting               // for what a later view will have
	CaughtUp
)

// Step does a bounded part of what the view holds for the scan. After an error nothing is lost.
func (s *Scan) Step(ctx context.Context, v query.View) ([]Payment, State, error) {
	if err := s.rewind(v); err != nil {
		return nil, Waiting, err
	}
	covered, _ := v.Chain().TweaksHeight()
	switch next := s.next(); {
	case next <= min(covered, s.last):
		found, err := s.stepBlocks(ctx, v, next, min(covered, s.last))
		return found, Scanning, err
	case next <= min(v.Tip().Height, s.last):
		return nil, Waiting, s.service.checkTweaksGoOn(v)
	case s.last != query.ThroughMempool:
		return nil, CaughtUp, nil
	}
	return s.stepMempool(ctx, v)
}

func (s *Scan) next() chain.Height {
	if len(s.trail) == 0 {
		return s.first
	}
	return s.trail[len(s.trail)-1].Height + 1
}

// Progress is the share of the blocks that have been scanned.
func (s *Scan) Progress(v query.View) float64 {
	return float64(s.next()-s.first) / float64(max(1, min(v.Tip().Height, s.last)+1-s.first))
}

// TakeWork gives the time that the scan has had of the cores since the last call.
func (s *Scan) TakeWork() time.Duration { return time.Duration(s.worked.Swap(0)) }

// rewind goes back to the last block that is still in the chain.
func (s *Scan) rewind(v query.View) (err error) {
	s.trail, err = trimToChain(v, s.trail)
	if err != nil || len(s.trail) > 0 || len(s.below) == 0 {
		return err
	}
	s.below, err = trimToChain(v, s.below)
	if len(s.below) > 0 {
		s.first = min(s.first, s.below[len(s.below)-1].Height+1)
	}
	return err
}

// trimToChain takes blocks of one branch, lowest first, and cuts off those that are not in the view's chain.
func trimToChain(v query.View, blocks []chain.BlockID) ([]chain.BlockID, error) {
	for len(blocks) > 0 {
		has, err := v.HasBlock(blocks[len(blocks)-1])
		if has || err != nil {
			return blocks, err
		}
		blocks = blocks[:len(blocks)-1]
	}
	return nil, nil
}

func (s *Scan) stepBlocks(ctx context.Context, v query.View, first, last chain.Height) (found []Payment, err error) {
	var rows []silent.Row
	var places []query.TxPosition
	end := last
	err = v.Chain().TweaksOf(first, last, func(height chain.Height, its []store.TweakRow) bool {
		for _, row := range its {
			rows = append(rows, row.Row)
			places = append(places, query.TxPosition{Height: height, Pos: row.Pos})
		}
		if len(rows) >= scanCores*turnRows {
			end = height
		}
		return end == last
	})
	if err != nil {
		return nil, err
	}
	matches, err := s.match(ctx, rows)
	if err != nil {
		return nil, err
	}
	for _, m := range matches {
		tx, pays, err := confirm(v, places[m.row], m.keys)
		if err != nil {
			return nil, err
		}
		if pays {
			found = append(found, Payment{tx.Height, tx.ID, rows[m.row].Tweak})
		}
	}
	hash, err := v.BlockHash(end)
	if err != nil {
		return nil, err
	}
	s.trail = append(s.trail[max(0, len(s.trail)-maxTrail):], chain.BlockID{Height: end, Hash: hash})
	return slices.DeleteFunc(found, func(p Payment) bool {
		known := s.told[p.TxID]
		delete(s.told, p.TxID)
		return known
	}), nil
}

// confirm looks in the keys' histories for a transaction that a few bytes have matched.
func confirm(
	v query.View, place query.TxPosition, keys []silent.OutputKey,
) (tx query.TxPosition, pays bool, err error) {
	tx, err = v.TxAt(place.Height, place.Pos)
	for i := 0; i < len(keys) && err == nil; i++ {
		script := v.ScriptID(chain.HashScript(keys[i].Script()))
		err = v.Chain().History(script, tx.Height, tx.Height+1, func(e store.HistoryEntry) error {
			pays = pays || (e.Num == tx.Num && e.Role&store.Funds != 0)
			return nil
		})
	}
	return tx, pays, err
}

// match is a row with an output that begins as the wallet's would.
type match struct {
	row  int
	keys []silent.OutputKey
}

// match takes turns at the cores with all other scans.
func (s *Scan) match(ctx context.Context, rows []silent.Row) ([]match, error) {
	turns := make([][]match, (len(rows)+turnRows-1)/turnRows)
	var group errgroup.Group
	for i := range turns {
		group.Go(func() (err error) {
			defer panics.Recover(&err)
			if err := s.service.turns.Acquire(ctx, 1); err != nil {
				return err
			}
			defer s.service.turns.Release(1)
			start := time.Now()
			turns[i], err = s.matchPart(rows, i*turnRows, min((i+1)*turnRows, len(rows)))
			s.worked.Add(int64(time.Since(start)))
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(turns...), err
}

func (s *Scan) matchPart(rows []silent.Row, from, to int) (matches []match, err error) {
	tweaks := make([]silent.PublicKey, to-from)
	for i := range tweaks {
		tweaks[i] = rows[from+i].Tweak
	}
	outputs, err := s.wallet.Outputs(silent.Fastest, tweaks)
	if err != nil {
		return nil, err
	}
	for i := range tweaks {
		m := match{row: from + i}
		for _, key := range outputs[i*s.wallet.OutputsPerTweak():][:s.wallet.OutputsPerTweak()] {
			if slices.Contains(rows[m.row].Hints, key.Hint()) {
				m.keys = append(m.keys, key)
			}
		}
		if len(m.keys) > 0 {
			matches = append(matches, m)
		}
	}
	return matches, nil
}
