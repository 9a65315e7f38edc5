package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store/internal/page"
)

// historyAudit walks a shard's pages, recent rows and coins side by side, in order of script. In a whole
// index a script's entries rise, each coin has the entry that funded it, and a history that ends
// by funding has that coin. A family that is ahead, behind or has a gap breaks one of these.
type historyAudit struct {
	snap   format1Snapshot
	recent *lookahead[shardRow]
	coins  *lookahead[Coin]

	script    shortid.ScriptID // of the last entry
	num       chain.TxNum      // likewise
	needsCoin bool             // the last entry funds, and no coin is left of it

	entries []page.Entry // of a recent row
}

func (s format1Snapshot) checkHistories(ctx context.Context, p *migrationPart) error {
	a := &historyAudit{snap: s}
	a.recent = newLookahead(func(visit func(shardRow) error) error {
		return format1Recent[scriptsKind].each(s.reader, s.readAhead, p.number, visit)
	})
	defer a.recent.stop()
	a.coins = newLookahead(func(visit func(Coin) error) error { return s.eachCoinByScript(p.number, visit) })
	defer a.coins.stop()

	err := s.eachFormat1Page(scriptPostings, p.number, func(lists *page.Lists) error {
		p.report(shareOfShard(lists.IDs[0]))
		if err := errors.Join(ctx.Err(), s.checkPacked(lists)); err != nil {
			return err
		}
		return a.takePage(lists)
	})
	if err == nil {
		err = a.finish()
	}
	// A failed read comes first, since it also makes rows seem to be missing.
	return cmp.Or(a.recent.err, a.coins.err, err)
}

func (s format1Snapshot) eachCoinByScript(shard int, visit func(Coin) error) error {
	return s.eachKeyInShard(coinsFamily, shard, func(key, row []byte) error {
		if len(key) == shortid.Size {
			return nil
		}
		var coin Coin
		if err := coin.readScriptRow(key, row); err != nil {
			return err
		}
		return visit(coin)
	})
}

func (a *historyAudit) takePage(lists *page.Lists) error {
	var id [shortid.Size]byte
	for i, words := range lists.IDs {
		words.Put(&id)
		if err := a.takeRecentBelow(id[:]); err != nil {
			return err
		}
		if err := a.takeEntries(id[:], lists.At(i)); err != nil {
			return err
		}
	}
	return nil
}

// takeRecentBelow takes the recent rows of scripts that sort before id.
func (a *historyAudit) takeRecentBelow(id []byte) (err error) {
	for a.recent.valid && bytes.Compare(a.recent.item.id, id) < 0 {
		row := a.recent.item
		a.entries, err = a.snap.readRecent(a.entries[:0], row)
		if err != nil {
			return err
		}
		if err := a.takeEntries(row.id, a.entries); err != nil {
			return err
		}
		a.recent.advance()
	}
	return nil
}

func (a *historyAudit) takeEntries(id []byte, entries []page.Entry) error {
	for _, e := range entries {
		if err := a.takeEntry(id, e); err != nil {
			return err
		}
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
