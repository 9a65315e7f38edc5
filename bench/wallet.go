package main

import (
	"maps"
	"slices"

	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
)

const (
	getHistory         = "blockchain.scripthash.get_history"
	listUnspent        = "blockchain.scripthash.listunspent"
	subscribe          = "blockchain.scripthash.subscribe"
	getTx              = "blockchain.transaction.get"
	getMerkle          = "blockchain.transaction.get_merkle"
	getHeader          = "blockchain.block.header"
	subscribeToHeaders = "blockchain.headers.subscribe"
)

// wallet loads itself as Sparrow does. Its methods are the steps, in order.
type wallet struct {
	client  *rig.Client
	scripts []string

	used      []string              // the scripts that have a status
	histories [][]model.HistoryItem // of those
}

func (w *wallet) subscribe() error {
	statuses, err := inBatches[*string](w.client, subscribe, w.scripts)
	for i, status := range statuses {
		if status != nil {
			w.used = append(w.used, w.scripts[i])
		}
	}
	return err
}

func (w *wallet) getHistories() (err error) {
	w.histories, err = inBatches[[]model.HistoryItem](w.client, getHistory, w.used)
	return err
}

func (w *wallet) getTxs() error {
	txids := map[string]bool{}
	for _, item := range slices.Concat(w.histories...) {
		txids[item.TxHash] = true
	}
	_, err := inBatches[string](w.client, getTx, slices.Sorted(maps.Keys(txids)))
	return err
}

func (w *wallet) getHeaders() error {
	heights := map[int]bool{}
	for _, item := range slices.Concat(w.histories...) {
		heights[item.Height] = true
	}
	_, err := inBatches[string](w.client, getHeader, slices.Sorted(maps.Keys(heights)))
	return err
}

// loadWallet goes through every step on a new connection.
func loadWallet(addr string, scripts []string) error {
	client, err := rig.Dial(addr)
	if err != nil {
		return err
	}
	defer client.Close()
	w := &wallet{client: client, scripts: scripts}
	return inOrder(w.subscribe, w.getHistories, w.getTxs, w.getHeaders)
}

// inOrder runs steps until one fails.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// inBatches asks one method about each key, 100 at a time.
func inBatches[R, K any](c *rig.Client, method string, keys []K) ([]R, error) {
	results := make([]R, len(keys))
	requests := make([]rig.Request, len(keys))
	for i, key := range keys {
		requests[i] = rig.Request{Method: method, Params: []any{key}, Result: &results[i]}
	}
	for batch := range slices.Chunk(requests, 100) {
		if err := c.Batch(batch); err != nil {
			return nil, err
		}
	}
	return results, nil
}
