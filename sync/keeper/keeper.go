// Package keeper saves the transactions of trusted wallets before the node prunes them. It remembers each script that
// such a wallet has subscribed to, and goes on saving its transactions while the wallet is closed.
package keeper

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"electrod/fetch"
	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/internal/status"
	"electrod/internal/wait"
	"electrod/node"
	"electrod/store"
	"electrod/store/walletdb"
)

// Config is what a Keeper works with.
type Config struct {
	Store   *store.Store
	Wallets *walletdb.DB
	Node    *node.Client
	Fetcher *fetch.Fetcher
	// Subscribed, if set, lists the scripts that trusted wallets are subscribed to now.
	Subscribed func() []shortid.ScriptID
}

// Keeper is safe for concurrent use. It does nothing until the Fetcher IsKeeping.
type Keeper struct {
	Config

	mu    sync.Mutex
	added map[shortid.ScriptID]struct{} // since the last CatchUp

	working sync.Mutex
	begun   bool // it has taken the scripts that were subscribed to before the node began to prune
}

// New makes a Keeper.
func New(c Config) *Keeper { return &Keeper{Config: c, added: map[shortid.ScriptID]struct{}{}} }

// Watch notes a script that a trusted wallet has subscribed to. It does not wait for the disk.
func (k *Keeper) Watch(script shortid.ScriptID) {
	if k.Fetcher.IsKeeping() {
		k.add(script)
	}
}

func (k *Keeper) add(scripts ...shortid.ScriptID) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, script := range scripts {
		k.added[script] = struct{}{}
	}
}

// SaveScripts writes the scripts that Watch has noted.
func (k *Keeper) SaveScripts() error {
	k.mu.Lock()
	scripts := slices.Collect(maps.Keys(k.added))
	k.added = map[shortid.ScriptID]struct{}{}
	k.mu.Unlock()

	err := k.Wallets.AddScripts(scripts)
	if err != nil {
		k.add(scripts...)
	}
	return err
}

const aboutSaving status.Subject = "wallets' transactions"

// Run catches up again and again, until ctx ends.
func (k *Keeper) Run(ctx context.Context, troubles *status.Troubles, log *slog.Logger) {
	const lookEvery, retryEvery = 250 * time.Millisecond, 5 * time.Second
	for pause := lookEvery; wait.Sleep(ctx, pause) == nil; {
		pause = lookEvery
		err := k.CatchUp(ctx)
		switch {
		case err == nil:
			troubles.Report(aboutSaving.Fine("they are saved"))
		case ctx.Err() == nil && !node.IsAway(err):
			troubles.Report(aboutSaving.Warn("wallets' transactions cannot be saved from pruning: %v", err))
			pause = retryEvery
		}
	}
	if err := k.SaveScripts(); err != nil {
		log.Warn("the scripts that wallets last subscribed to were not saved", "reason", err)
	}
}

// CatchUp saves what the node still has of the scripts' transactions, through the index's tip.
// After an error, the next call goes on.
func (k *Keeper) CatchUp(ctx context.Context) error {
	k.working.Lock()
	defer k.working.Unlock()
	if !k.Fetcher.IsKeeping() {
		return nil
	}
	if !k.begun && k.Subscribed != nil {
		k.add(k.Subscribed()...)
	}
	k.begun = true
	if err := k.SaveScripts(); err != nil {
		return err
	}

	index := k.Store.Snapshot()
	defer index.Release()
	if !k.Wallets.Exists() || index.ResumeState() != nil { // the first sync has no histories to read
		return nil
	}
	if err := k.saveNewBlocks(ctx, index); err != nil {
		return err
	}
	for scripts, err := range k.Wallets.Scripts(walletdb.NewScript) {
		if err == nil {
			err = k.saveFrom(ctx, index, 0, scripts)
		}
		if err == nil {
			err = k.Wallets.MarkSaved(scripts)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// saveNewBlocks goes through the blocks after the cursor. If that has left the chain, it goes through them all.
func (k *Keeper) saveNewBlocks(ctx context.Context, index *store.Snapshot) error {
	cursor, err := k.Wallets.Cursor()
	if err != nil || cursor == index.Tip().Hash {
		return err
	}
	done, err := index.BlockHeight(cursor)
	if errors.Is(err, store.ErrNotFound) {
		done, err = 0, nil
	}
	if err != nil {
		return err
	}
	for scripts, err := range k.Wallets.Scripts(walletdb.SavedScript) {
		if err == nil {
			err = k.saveFrom(ctx, index, done+1, scripts)
		}
		if err != nil {
			return err
		}
	}
	return k.Wallets.SetCursor(index.Tip().Hash)
}

// saveFrom saves the scripts' transactions from a height on, as far as the node has not pruned them.
func (k *Keeper) saveFrom(ctx context.Context, index *store.Snapshot, from chain.Height, ids []shortid.ScriptID) error {
	lowest, err := k.Node.AskPruneHeight(ctx)
	if err != nil {
		return err
	}
	unsaved := batch{Keeper: k}
	for _, script := range ids {
		err := index.History(script, max(from, lowest), index.Tip().Height+1, func(e store.HistoryEntry) error {
			at, err := index.Locate(e.TxPosition)
			if err != nil {
				return err
			}
			return unsaved.add(ctx, at)
		})
		if err != nil {
			return err
		}
	}
	return unsaved.flush(ctx)
}

// batchSize bounds the transactions that are fetched together, but for the last.
const batchSize = 256 * size.KiB

// batch gathers transactions that are yet to be saved.
type batch struct {
	*Keeper
	locations []chain.TxLocation
	size      size.Bytes
}

func (b *batch) add(ctx context.Context, at chain.TxLocation) error {
	saved, err := b.Wallets.Tx(at)
	if err != nil || saved != nil {
		return cmp.Or(err, ctx.Err())
	}
	b.locations = append(b.locations, at)
	b.size += size.Bytes(at.Size)
	if b.size < batchSize {
		return nil
	}
	return b.flush(ctx)
}

func (b *batch) flush(ctx context.Context) error {
	if b.locations == nil {
		return ctx.Err()
	}
	// No peer is told of a block that no wallet has asked for.
	who := caller.Caller{Name: "the keeper", Trusted: true}.WithDownloadLimit(0)
	txs, err := b.Fetcher.Txs(ctx, who, b.locations)
	err = errors.Join(err, b.Wallets.PutTxs(b.locations, txs))
	b.locations = nil
	b.size = 0
	return err
}
