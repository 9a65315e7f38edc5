package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store/elastic"
	"electrod/store/internal/page"
)

// historyAudit walks a shard's pages, recent rows and coins side by side, in order of script. In a whole
// index a script's entries rise, each coin has the entry that funded it, and a history that ends
// by funding has that coin. A family that is ahead, behind or has a gap breaks one of these.
type historyAudit struct {
	snap   *Snapshot
	recent *lookahead[format1Row]
	coins  *lookahead[Coin]

	script    shortid.ScriptID // of the last entry
	num       chain.TxNum      // likewise
	needsCoin bool             // the last entry funds, and no coin is left of it

	segment       *elastic.Segment // of the last page
	packedScript  shortid.ScriptID // the last in a page
	packedScripts uint32           // in that segment so far
}

func checkFormat1Histories(ctx context.Context, p *migrationPart) error {
	s := p.from
	a := &historyAudit{snap: s}
	a.recent = newLookahead(func(visit func(format1Row) error) error {
		return s.eachFormat1Row(recentFamily, "", shortid.Size, p.number, visit)
	})
	defer a.recent.stop()
	a.coins = newLookahead(func(visit func(Coin) error) error { return s.eachCoinInShard(p.number, visit) })
	defer a.coins.stop()

	err := s.eachFormat1Row(historyFamily, "", shortid.Size, p.number, func(row format1Row) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		p.report(float64(prefixOf(row.id)<<ShardBits) / (1 << 64))
		return a.takePage(row)
	})
	if err == nil {
		err = a.finish()
	}
	// A failed read comes first, since it also makes rows seem to be missing.
	return cmp.Or(a.recent.err, a.coins.err, err)
}

func (s *Snapshot) eachCoinInShard(shard int, visit func(Coin) error) error {
	start := []byte{byte(shard << (8 - ShardBits))}
	return s.scan(coinsFamily, s.uncached, start, func(key, row []byte) (bool, error) {
		if shardOf(prefixOf(key)) != shard {
			return false, nil
		}
		if len(key) != scriptRowKeySize {
			return true, nil
		}
		var coin Coin
		if err := coin.readScriptRow(key, row); err != nil {
			return false, err
		}
		return true, visit(coin)
	})
}

// takePage also makes sure that the page's segment, and so its filter, counts the page's scripts.
func (a *historyAudit) takePage(row format1Row) error {
	if segment := a.snap.segments.find(prefixOf(row.id)); segment != a.segment {
		a.segment = segment
		a.packedScripts = 0
	}
	return page.Each(row.value, shortid.Size, func(id []byte, e page.Entry) error {
		if shortid.ScriptID(id) != a.packedScript {
			a.packedScript = shortid.ScriptID(id)
			a.packedScripts++
			if a.packedScripts > a.segment.Keys || prefixOf(id) < a.segment.Start {
				return outOfStep("a page does not fit its segment")
			}
			if err := a.takeRecentBelow(id); err != nil {
				return err
			}
		}
		if err := a.snap.checkFormat1Packed(e); err != nil {
			return err
		}
		return a.takeEntry(id, e)
	})
}

// takeRecentBelow takes the recent rows of scripts that sort before id.
func (a *historyAudit) takeRecentBelow(id []byte) error {
	for a.recent.valid && bytes.Compare(a.recent.item.id, id) < 0 {
		row := a.recent.item
		if err := a.snap.checkFormat1Recent(row); err != nil {
			return err
		}
		err := page.List(row.value).Each(row.num, func(e page.Entry) error { return a.takeEntry(row.id, e) })
		if err != nil {
			return err
		}
		a.recent.advance()
	}
	return nil
}

var (
	errCoinMissing  = outOfStep("a coin that a history shows is missing")
	errEntryMissing = outOfStep("a coin is missing from its script's history")
)

func (a *historyAudit) takeEntry(id []byte, e page.Entry) error {
	sameScript := shortid.ScriptID(id) == a.script
	if sameScript && e.Num() <= a.num {
		return outOfStep("a history repeats itself")
	}
	if !sameScript && a.needsCoin {
		return errCoinMissing
	}
	funds := Role(e.Flags())&Funds != 0
	a.script = shortid.ScriptID(id)
	a.num = e.Num()
	a.needsCoin = funds
	for a.coins.valid {
		coin := &a.coins.item
		order := cmp.Or(bytes.Compare(coin.Script[:], id), cmp.Compare(coin.Num, e.Num()))
		if order > 0 {
			break
		}
		if order < 0 || !funds {
			return errEntryMissing
		}
		a.needsCoin = false
		a.coins.advance()
	}
	return nil
}

func (a *historyAudit) finish() error {
	if err := a.takeRecentBelow(stampPrefix); err != nil { // which sorts after every ID
		return err
	}
	if a.needsCoin {
		return errCoinMissing
	}
	if a.coins.valid {
		return errEntryMissing
	}
	return nil
}

// lookahead holds a scan still at each item, so that several can be merged. It must be stopped.
type lookahead[T any] struct {
	item  T
	valid bool
	err   error // that ended the scan
	pull  func() (T, bool)
	stop  func()
}

func newLookahead[T any](each func(visit func(T) error) error) *lookahead[T] {
	l := new(lookahead[T])
	l.pull, l.stop = iter.Pull(func(yield func(T) bool) {
		err := each(func(item T) error {
			if !yield(item) {
				return errEndOfRange
			}
			return nil
		})
		if !errors.Is(err, errEndOfRange) {
			l.err = err
		}
	})
	l.advance()
	return l
}

func (l *lookahead[T]) advance() { l.item, l.valid = l.pull() }
