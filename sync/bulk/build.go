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

// builder merges each shard into finished tables and ingests them. The rows depend
// on the records alone, so a shard that is built twice overwrites itself.
type builder struct {
	*workspace
	merging chan struct{} // has an element for each task that is merging
}

func (w *workspace) build(ctx context.Context) error {
	b := &builder{w, make(chan struct{}, w.Budget.Mergers)}
	return w.run(ctx, pass{
		inputs: []input{{&w.History, w.history.Remove}, {&w.Coins, w.coins.Remove}, {&w.Txids, w.txids.Remove}},
		tasks:  []func(context.Context, int) error{b.historyShard, b.coinsShard, b.txidsShard},
		atOnce: 2 * w.Budget.Mergers,
		sync:   func() error { return nil }, // ingestion is durable
	})
}

func (w *workspace) mergeMemory() size.Bytes { return w.Budget.Memory / size.Bytes(w.Budget.Mergers) }

func (b *builder) historyShard(ctx context.Context, shard int) error {
	pages := b.Store.LoadHistory(shard)
	return b.load(pages, func() error { return buildPages(b.history.Merge(ctx, shard, b.mergeMemory()), pages) })
}

func (b *builder) coinsShard(ctx context.Context, shard int) error {
	rows := b.Store.LoadCoins()
	return b.load(rows, func() error { return buildCoins(b.coins.Merge(ctx, shard, b.mergeMemory()), rows) })
}

func (b *builder) txidsShard(ctx context.Context, shard int) error {
	pages := b.Store.LoadTxids(shard)
	return b.load(pages, func() error { return buildPages(b.txids.Merge(ctx, shard, b.mergeMemory()), pages) })
}

// tableLoader is one of the store's loaders.
type tableLoader interface {
	Ingest() error
	Discard()
}

// load lets another task merge while this one ingests, which is mostly waiting for the disk.
func (b *builder) load(loader tableLoader, merge func() error) error {
	defer loader.Discard()
	b.merging <- struct{}{}
	err := merge()
	<-b.merging
	if err != nil {
		return err
	}
	return loader.Ingest()
}

func buildPages(entries *runs.Merger[runs.None], pages *store.PageLoader) (err error) {
	for entries.Valid() && err == nil {
		// A transaction is one entry, however many of the script's coins it touches.
		key := entries.Record().Key
		var roles uint8
		for entries.Valid() && entries.Record().SameIDAndNum(key) {
			roles |= entries.Record().Flags()
			entries.Next()
		}
		err = pages.Add(key.ID(), key.Num(), store.Role(roles))
	}
	return errors.Join(err, entries.Close())
}

func buildCoins(records *runs.Merger[coinPayload], rows *store.CoinLoader) (err error) {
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
	return errors.Join(err, records.Close())
}
