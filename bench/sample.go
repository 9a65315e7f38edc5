package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sort"

	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
)

type placedTx struct {
	id     string
	height int
}

// sample is what to ask about. It is seeded, so every server gets the same questions.
type sample struct {
	rand   *rand.Rand
	owners chaingen.Owner // all up to this one are used
	txs    []placedTx     // of the whole chain, shuffled
}

func newSample(ctx context.Context, bc *benchChain, node *benchNode) (*sample, error) {
	s := &sample{rand: rand.New(rand.NewPCG(1, 2)), owners: chaingen.Owner(bc.Outputs * 41 / 100)}
	for height := 1; height <= int(bc.Height); height++ {
		var hash string
		var block struct{ Tx []string }
		if err := node.Call(ctx, &hash, "getblockhash", height); err != nil {
			return nil, err
		}
		if err := node.Call(ctx, &block, "getblock", hash, 1); err != nil {
			return nil, err
		}
		for i := s.rand.IntN(20); i < len(block.Tx); i += 20 {
			s.txs = append(s.txs, placedTx{block.Tx[i], height})
		}
	}
	s.rand.Shuffle(len(s.txs), func(i, j int) { s.txs[i], s.txs[j] = s.txs[j], s.txs[i] })
	return s, nil
}

// scripts are drawn evenly from those in use, or are new ones.
func (s *sample) scripts(count int, used bool) []string {
	scripts := make([]string, count)
	for i := range scripts {
		owner := 1 + chaingen.Owner(s.rand.Uint64N(uint64(s.owners)))
		if !used {
			owner += unusedOwner
		}
		scripts[i] = scriptOf(owner)
	}
	return scripts
}

func quoted(texts []string) []string {
	params := make([]string, len(texts))
	for i, text := range texts {
		params[i] = `"` + text + `"`
	}
	return params
}

func (s *sample) txParams(withHeight bool) (params []string) {
	for _, tx := range s.txs {
		if withHeight {
			params = append(params, fmt.Sprintf("%q,%d", tx.id, tx.height))
		} else {
			params = append(params, fmt.Sprintf("%q", tx.id))
		}
	}
	return params
}

// scriptWith finds a script with about so many entries. Lower owners have longer histories.
func scriptWith(addr string, entries int) (script string, length int, err error) {
	c, err := rig.Dial(addr)
	if err != nil {
		return "", 0, err
	}
	defer c.Close()
	measure := func(i int) int {
		var history []model.HistoryItem
		if script = scriptOf(chaingen.Owner(i + 1)); err == nil {
			err = c.Call(&history, "blockchain.scripthash.get_history", script)
		}
		return len(history)
	}
	length = measure(sort.Search(4096, func(i int) bool { return measure(i) <= entries }))
	return script, length, err
}
