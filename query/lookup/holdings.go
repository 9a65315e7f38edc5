package lookup

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"electrod/internal/chain"
	"electrod/internal/descriptor"
	"electrod/internal/panics"
	"electrod/internal/pasted"
	"electrod/internal/report"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/query"
	"electrod/store"
)

const (
	// maxKeys bounds what is derived for one report.
	maxKeys = 200_000
	// maxEntries bounds a report's history.
	maxEntries = 100_000
	// scanGroup is how many scripts are looked for in parallel.
	scanGroup = 100
)

// owned is a script of a report's.
type owned struct {
	hash   chain.ScriptHash
	script []byte // nil if only its hash is known
	id     shortid.ScriptID
}

// reportBuilder gathers a report's scripts and their transactions.
type reportBuilder struct {
	view    query.View
	request Request
	out     *report.Holdings
	used    []owned
	seen    map[chain.ScriptHash]bool       // true if it is used
	txs     map[chain.TxID]query.TxPosition // with a height of 0 in the mempool
	derived int
}

func holdings(ctx context.Context, v query.View, subject pasted.Subject, l Request) (*report.Holdings, error) {
	out := &report.Holdings{Coins: []report.Coin{}, History: []report.Entry{}}
	b := &reportBuilder{
		view: v, request: l, out: out, seen: map[chain.ScriptHash]bool{}, txs: map[chain.TxID]query.TxPosition{},
	}
	if err := errors.Join(b.addNamed(subject), b.addBranches(subject.Branches)); err != nil {
		return nil, err
	}
	out.Used = len(b.used)
	txs := slices.SortedFunc(maps.Values(b.txs), func(x, y query.TxPosition) int {
		return cmp.Or(cmp.Compare(x.Num, y.Num), bytes.Compare(x.ID[:], y.ID[:]))
	})
	out.Stamp = b.stamp(txs)
	if out.Stamp == l.Stamp {
		out.Unchanged = true
		return out, nil
	}
	if err := b.addCoins(); err != nil {
		return nil, err
	}
	return out, b.addHistory(ctx, txs)
}

func (b *reportBuilder) own(script []byte) owned {
	hash := chain.HashScript(script)
	return owned{hash, script, b.view.ScriptID(hash)}
}

func (b *reportBuilder) addNamed(subject pasted.Subject) error {
	var scripts []owned
	for _, hash := range subject.Hashes {
		scripts = append(scripts, owned{hash: hash, id: b.view.ScriptID(hash)})
		b.out.Names = append(b.out.Names, chain.ScriptHash(hash).String())
	}
	for _, script := range subject.Scripts {
		scripts = append(scripts, b.own(script))
		b.out.Names = append(b.out.Names, cmp.Or(b.request.Network.Address(script), chain.HashScript(script).String()))
	}
	return b.add(scripts)
}

func (b *reportBuilder) addBranches(branches []descriptor.Branch) error {
	var receiving []string // the next address of each such branch, used or not
	hasChange, hasRange := false, false
	for i := range branches {
		branch := &branches[i]
		next, err := b.addBranch(branch)
		if err != nil {
			return err
		}
		hasRange = hasRange || branch.Ranged()
		hasChange = hasChange || branch.Change
		if branch.Change || !branch.Ranged() {
			continue
		}
		script, err := branch.Script(next)
		if err != nil {
			return err
		}
		address := b.request.Network.Address(script)
		if !slices.Contains(receiving, address) {
			receiving = append(receiving, address)
			if next > 0 {
				b.out.Next = append(b.out.Next, address)
			}
		}
	}
	if len(receiving) == 1 { // of several unused kinds, the wallet may watch only one
		b.out.Next = receiving
	}
	if hasRange && !hasChange {
		b.note("No range for change was given, so the balance may be too low. Use /<0;1>/* in place of /0/*.")
	}
	return nil
}

func (b *reportBuilder) note(format string, args ...any) {
	b.out.Notes = append(b.out.Notes, fmt.Sprintf(format, args...))
}

// addBranch scans until the gap limit, and gives the index after the last that is used.
func (b *reportBuilder) addBranch(branch *descriptor.Branch) (next uint32, err error) {
	gap := uint32(cmp.Or(b.request.Gap, DefaultGap))
	if !branch.Ranged() {
		gap = 1
	}
	var ahead []owned // derived, from index on
	for index := uint32(0); index < next+gap && (index == 0 || branch.Ranged()); {
		if len(ahead) == 0 { // a branch that is in use is derived past its gap, to keep the cores busy
			ahead, err = b.derive(branch, index, min(max(next+gap-index, next), scanGroup))
			if err != nil {
				return 0, err
			}
		}
		group := ahead[:min(int(next+gap-index), len(ahead))]
		ahead = ahead[len(group):]
		if err := b.add(group); err != nil {
			return 0, err
		}
		for _, script := range group {
			index++
			if b.seen[script.hash] {
				next = index
			}
		}
	}
	return next, nil
}

// derive gives a branch's scripts from first on.
func (b *reportBuilder) derive(branch *descriptor.Branch, first, count uint32) ([]owned, error) {
	b.derived += int(count) * branch.Keys()
	if b.derived > maxKeys {
		return nil, query.Errorf(query.TooCostly, "that takes over %d keys; lower the gap limit, or ask for less", maxKeys)
	}
	if err := b.view.Meter().Yield(); err != nil {
		return nil, err
	}
	scripts := make([]owned, count)
	var workers errgroup.Group
	cores := uint32(runtime.GOMAXPROCS(0))
	for core := range min(cores, count) {
		workers.Go(func() (err error) {
			defer panics.Recover(&err)
			for i := core; i < count && err == nil; i += cores {
				var script []byte
				script, err = branch.Script(first + i)
				scripts[i] = b.own(script)
			}
			return err
		})
	}
	return scripts, workers.Wait()
}

// add reads the histories of scripts, in parallel as far as they are short.
func (b *reportBuilder) add(scripts []owned) error {
	histories := make([][]query.TxPosition, len(scripts))
	failures := make([]error, len(scripts))
	err := b.view.ReadParallel(len(scripts), func(worker query.View, i int) {
		histories[i], failures[i] = positions(worker, scripts[i].id)
	})
	for i := 0; i < len(scripts) && err == nil; i++ {
		if errors.Is(failures[i], query.ErrTooLongForParallel) {
			histories[i], failures[i] = positions(b.view, scripts[i].id)
		}
		err = cmp.Or(failures[i], b.addHistoryOf(scripts[i], histories[i]))
	}
	return err
}

// positions lists a script's confirmed transactions, and then its unconfirmed ones.
func positions(v query.View, script shortid.ScriptID) (txs []query.TxPosition, err error) {
	rows := v.CountRows()
	err = v.Chain().History(script, 0, v.Tip().Height+1, func(e store.HistoryEntry) error {
		txs = append(txs, e.TxPosition)
		if len(txs) > maxEntries {
			return errTooManyEntries
		}
		return rows.Step()
	})
	for _, tx := range v.Pool().History(script) {
		txs = append(txs, query.TxPosition{ID: tx.ID, Num: unconfirmedNum + chain.TxNum(tx.Arrival())})
	}
	return txs, err
}

// unconfirmedNum is above any transaction's number, so that the mempool's sort last, parents first.
const unconfirmedNum = math.MaxInt64 / 2

var errTooManyEntries = query.Errorf(query.TooCostly,
	"that has over %d transactions; the Electrum methods and /api give such a history in parts", maxEntries)

func (b *reportBuilder) addHistoryOf(script owned, history []query.TxPosition) error {
	if _, repeat := b.seen[script.hash]; repeat {
		return nil
	}
	b.seen[script.hash] = len(history) > 0
	if len(history) > 0 {
		b.used = append(b.used, script)
	}
	for _, tx := range history {
		b.txs[tx.ID] = tx
	}
	if len(b.txs) > maxEntries {
		return errTooManyEntries
	}
	const scriptCost = 100
	return b.view.Meter().Reserve(scriptCost + itemCost*size.Bytes(len(history)))
}

func (b *reportBuilder) stamp(txs []query.TxPosition) string {
	sum := sha256.New()
	for _, tx := range txs {
		_, _ = fmt.Fprint(sum, tx.ID, tx.Height) // a hash takes anything
	}
	_, _ = fmt.Fprint(sum, b.out.Names, b.out.Next, len(b.used))
	return fmt.Sprintf("%.12x", sum.Sum(nil))
}

func (b *reportBuilder) addCoins() error {
	for group := range slices.Chunk(b.used, scanGroup) {
		parts := make([]report.Holdings, len(group))
		failures := make([]error, len(group))
		err := b.view.ReadParallel(len(group), func(worker query.View, i int) {
			parts[i], failures[i] = b.coinsOf(worker, group[i])
		})
		for i := 0; i < len(group) && err == nil; i++ {
			if errors.Is(failures[i], query.ErrTooLongForParallel) {
				parts[i], failures[i] = b.coinsOf(b.view, group[i])
			}
			b.out.Balance.Confirmed += parts[i].Balance.Confirmed
			b.out.Balance.Unconfirmed += parts[i].Balance.Unconfirmed
			b.out.Coins = append(b.out.Coins, parts[i].Coins...)
			err = cmp.Or(failures[i], b.view.Meter().Reserve(itemCost*size.Bytes(len(parts[i].Coins))))
		}
		if err != nil {
			return err
		}
	}
	order := func(c report.Coin) chain.Height { return cmp.Or(c.Height, query.ThroughMempool) }
	slices.SortStableFunc(b.out.Coins, func(x, y report.Coin) int { return cmp.Compare(order(x), order(y)) })
	return nil
}

func (b *reportBuilder) coinsOf(v query.View, script owned) (part report.Holdings, err error) {
	address := ""
	err = v.Coins(script.id, func(coin query.Coin) error {
		if len(part.Coins) == maxEntries {
			return query.Errorf(query.TooCostly, "that has over %d coins; the Electrum method listunspent gives them",
				maxEntries)
		}
		if address == "" && script.script != nil {
			address = b.request.Network.Address(script.script)
		}
		part.Coins = append(part.Coins,
			report.Coin{TxID: coin.TxID, Index: coin.Index, Value: coin.Value, Height: coin.Height, Address: address})
		return nil
	})
	if err != nil {
		return part, err
	}
	balance, err := v.Balance(script.id)
	part.Balance = report.Balance(balance)
	return part, err
}
