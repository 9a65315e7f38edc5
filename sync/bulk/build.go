package bulk

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/store"
	"electrod/sync/bulk/internal/runs"
)

// build merges each shard into finished tables and ingests them. The rows depend
// on the records alone, so a shard that is built twice overwrites itself.
func (w *workspace) build(ctx context.Context) error {
	return w.run(ctx, pass{
		inputs: []input{{&w.History, w.history.Remove}, {&w.Coins, w.coins.Remove}, {&w.Txids, w.txids.Remove}},
		tasks: []func(context.Context, int) error{
			func(ctx context.Context, shard int) error {
				return buildPages(w.history.Merge(ctx, shard, w.mergeMemory()), w.Store.LoadHistory(shard))
			},
			func(ctx context.Context, shard int) error {
				return buildCoins(w.coins.Merge(ctx, shard, w.mergeMemory()), w.Store.LoadCoins())
			},
			func(ctx context.Context, shard int) error {
				return buildPages(w.txids.Merge(ctx, shard, w.mergeMemory()), w.Store.LoadTxids())
			},
		},
		sync: func() error { return nil }, // ingestion is durable
	})
}

func (w *workspace) mergeMemory() size.Bytes { return w.Budget.Memory / size.Bytes(w.Budget.Mergers) }

func buildPages(entries *runs.Merger[runs.None], pages *store.PageLoader) (err error) {
	defer pages.Discard()
	var id [shortid.Size]byte
	for entries.Valid() && err == nil {
		// A transaction is one entry, however many of the script's coins it touches.
		key := entries.Record().Key
		var roles uint8
		for entries.Valid() && entries.Record().SameID(key) && entries.Record().Num() == key.Num() {
			roles |= entries.Record().Flags()
			entries.Next()
		}
		key.ID().Put(&id)
		err = pages.Add(&id, key.Num(), store.Role(roles))
	}
	if err := errors.Join(err, entries.Close()); err != nil {
		return err
	}
	return pages.Ingest()
}

func buildCoins(records *runs.Merger[coinPayload], rows *store.CoinLoader) (err error) {
	defer rows.Discard()
	var group []coinPayload
	for records.Valid() && err == nil {
		// Outputs of one transaction to one script share a key, and come in any order.
		key := records.Record().Key
		group = group[:0]
		for records.Valid() && records.Record().Key == key {
			group = append(group, records.Record().Payload)
			records.Next()
		}
		slices.SortFunc(group, func(a, b coinPayload) int { return cmp.Compare(a.index, b.index) })
		for i := 0; i < len(group) && err == nil; i++ {
			coin := store.Coin{Num: key.Num(), Index: group[i].index, Value: group[i].value}
			if key.Flags() == byOutpoint {
				key.ID().Put((*[shortid.Size]byte)(&coin.ID))
				group[i].other().Put((*[shortid.Size]byte)(&coin.Script))
				err = rows.AddByOutpoint(&coin)
			} else {
				key.ID().Put((*[shortid.Size]byte)(&coin.Script))
				err = rows.AddByScript(&coin)
			}
		}
	}
	if err := errors.Join(err, records.Close()); err != nil {
		return err
	}
	return rows.Ingest()
}
