package bulk

import (
	"context"
	"errors"
	"fmt"

	"electrod/store"
	"electrod/sync/bulk/internal/runs"
)

// joiner merges spends against outputs. A match becomes history entries, and an
// output left over becomes a coin.
type joiner struct {
	*workspace
	toHistory *runs.Writer[runs.Twin]
	toCoins   *runs.Writer[coinPayload]
}

func (w *workspace) join(ctx context.Context) error {
	j := &joiner{
		workspace: w,
		toHistory: runs.NewTwinWriter(w.history, w.Budget.Memory*30/100, w.Budget.Mergers),
		toCoins:   runs.NewWriter(w.coins, w.Budget.Memory*20/100, w.Budget.Mergers),
	}
	return w.run(ctx, pass{
		inputs: []input{{&w.Outputs, w.outputs.Remove}, {&w.Spends, w.spends.Remove}},
		tasks:  []func(context.Context, int) error{j.shard},
		atOnce: w.Budget.Mergers,
		sync: func() (err error) {
			w.History, err = j.toHistory.Commit()
			if err != nil {
				return err
			}
			w.Coins, err = j.toCoins.Commit()
			return err
		},
	})
}

func (j *joiner) shard(ctx context.Context, shard int) error {
	memory := j.mergeMemory() / 4 // half of the budget is the writers', and there are two mergers
	outputs := j.outputs.Merge(ctx, shard, memory)
	spends := j.spends.Merge(ctx, shard, memory)
	err := j.merge(outputs, spends)
	err = errors.Join(err, outputs.Close(), spends.Close())
	if err == nil && spends.Valid() {
		spender := spends.Record().Num()
		return fmt.Errorf("%w: transaction number %d spends an output that no block made", store.ErrDamaged, spender)
	}
	return err
}

// merge stops taking spends at the first that matches no output.
func (j *joiner) merge(outputs *runs.Merger[coinPayload], spends *runs.Merger[runs.None]) error {
	const batch = 4096
	var history []historyRecord
	var coins []coinRecord
	for outputs.Valid() {
		out := *outputs.Record()
		outputs.Next()
		repeated := outputs.Valid() && outputs.Record().SameID(out.Key) // BIP 30
		spent := spends.Valid() && spends.Record().SameID(out.Key)

		entries := fundedRecord(&out)
		switch {
		case spent && (!repeated || spends.Record().Less(outputs.Record().Key)):
			entries = spentRecord(&out, spends.Record().Key)
			spends.Next()
		case !repeated:
			coins = append(coins, out, keyedByScript(&out))
		}
		history = append(history, entries)

		if len(history) >= batch || !outputs.Valid() {
			if err := errors.Join(j.toHistory.Add(history), j.toCoins.Add(coins)); err != nil {
				return err
			}
			history = history[:0]
			coins = coins[:0]
		}
	}
	return nil
}

// keyedByScript is the second record of a coin that is keyed by outpoint.
func keyedByScript(coin *coinRecord) coinRecord {
	second := coinRecord{Key: runs.NewKey(coin.Payload.other(), coin.Num(), byScript)}
	second.Payload.set(coin.ID(), coin.Payload.index, coin.Payload.value)
	return second
}
