package query

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"electrod/internal/chain"
	"electrod/internal/wait"
	"electrod/node"
)

// These keep wallets from crowding the node.
const (
	// callsAtOnce is as many threads as Core 28 gives to RPC.
	callsAtOnce = 4
	// callsPerWallet leaves one for the others.
	callsPerWallet = callsAtOnce - 1
	// leastPerCall is how many transactions are worth a call of their own.
	leastPerCall = 16
	// patience is under the ten seconds after which wallets give up on a server.
	patience = 8 * time.Second
)

// askNode makes a call in its turn. A full work queue refuses a call before running it, so trying again is safe.
func askNode[T any](ctx context.Context, s *Service, call func(context.Context) (T, error)) (result T, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := s.nodeCalls.Acquire(ctx, 1); err != nil {
		return result, err
	}
	defer s.nodeCalls.Release(1)
	for pause := 50 * time.Millisecond; ; pause *= 2 {
		result, err = call(ctx)
		if node.FaultOf(err) != node.Busy {
			return result, err
		}
		if interrupted := wait.Sleep(ctx, pause); interrupted != nil {
			return result, err
		}
	}
}

type txsByID = map[chain.TxID]*chain.Tx

func (s *Service) confirmedTx(ctx context.Context, location chain.TxLocation) (*chain.Tx, error) {
	return askNode(ctx, s, func(ctx context.Context) (*chain.Tx, error) { return s.txs.Tx(ctx, location) })
}

// confirmedTxs costs less than asking one by one. It gives what it has got even if it fails.
func (s *Service) confirmedTxs(ctx context.Context, locations []chain.TxLocation) (txsByID, error) {
	txs := txsByID{}
	// The node reads a batch on one thread, so several batches are done sooner.
	batches := slices.Chunk(locations, max(leastPerCall, 1+len(locations)/callsPerWallet))
	if err := gather(ctx, txs, batches, s.fromTxIndex); err != nil {
		return txs, err
	}
	// The rest go block by block, so that each block is fetched once.
	byBlock := map[chain.BlockHash][]chain.TxLocation{}
	for _, location := range locations {
		if txs[location.ID] == nil {
			byBlock[location.Block] = append(byBlock[location.Block], location)
		}
	}
	return txs, gather(ctx, txs, maps.Values(byBlock), s.oneByOne)
}

func (s *Service) fromTxIndex(ctx context.Context, locations []chain.TxLocation) (txsByID, error) {
	return askNode(ctx, s, func(ctx context.Context) (txsByID, error) { return s.txs.FromIndex(ctx, locations) })
}

func (s *Service) oneByOne(ctx context.Context, locations []chain.TxLocation) (txsByID, error) {
	txs := txsByID{}
	for _, location := range locations {
		tx, err := s.confirmedTx(ctx, location)
		if err != nil {
			return txs, err
		}
		txs[location.ID] = tx
	}
	return txs, nil
}

type fetchFunc func(context.Context, []chain.TxLocation) (txsByID, error)

// gather fetches parts side by side into txs, until one fails.
func gather(ctx context.Context, txs txsByID, parts iter.Seq[[]chain.TxLocation], fetch fetchFunc) error {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(callsPerWallet)
	for part := range parts {
		group.Go(func() (err error) {
			defer Recover(&err)
			found, err := fetch(ctx, part)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(txs, found)
			return err
		})
	}
	return group.Wait()
}
