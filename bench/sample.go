package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"sort"
	"strconv"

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

func newSample(c *benchChain) *sample {
	return &sample{rand: rand.New(rand.NewPCG(1, 2)), owners: chaingen.Owner(c.Outputs * 41 / 100)}
}

// drawTxs takes every twentieth transaction of the chain.
func (s *sample) drawTxs(ctx context.Context, node *chainNode) error {
	const stride = 20
	for height := 1; height <= int(node.chain.Height); height++ {
		var hash string
		var block struct{ Tx []string }
		if err := node.Call(ctx, &hash, "getblockhash", height); err != nil {
			return err
		}
		if err := node.Call(ctx, &block, "getblock", hash, 1); err != nil {
			return err
		}
		first := s.rand.IntN(stride)
		for i := first; i < len(block.Tx); i += stride {
			s.txs = append(s.txs, placedTx{block.Tx[i], height})
		}
	}
	s.rand.Shuffle(len(s.txs), reflect.Swapper(s.txs))
	return nil
}

// unusedOwner and those after it are in no generated chain.
const unusedOwner chaingen.Owner = 1 << 50

func scriptOf(owner chaingen.Owner) string { return model.ScriptHash(owner.Script()) }

func (s *sample) usedScripts(count int) []string   { return s.scriptsAfter(0, count) }
func (s *sample) unusedScripts(count int) []string { return s.scriptsAfter(unusedOwner, count) }

// scriptsAfter draws evenly from as many owners as the chain has.
func (s *sample) scriptsAfter(base chaingen.Owner, count int) []string {
	scripts := make([]string, count)
	for i := range scripts {
		offset := chaingen.Owner(s.rand.Uint64N(uint64(s.owners)))
		scripts[i] = scriptOf(base + 1 + offset)
	}
	return scripts
}

func quoted(texts []string) []string {
	params := make([]string, len(texts))
	for i, text := range texts {
		params[i] = strconv.Quote(text)
	}
	return params
}

func (s *sample) txParams(withHeight bool) (params []string) {
	for _, tx := range s.txs {
		text := strconv.Quote(tx.id)
		if withHeight {
			text += fmt.Sprint(",", tx.height)
		}
		params = append(params, text)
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
	scriptAt := func(i int) string { return scriptOf(chaingen.Owner(i + 1)) }
	lengthAt := func(i int) int {
		var history []model.HistoryItem
		if err == nil {
			err = c.Call(&history, getHistory, scriptAt(i))
		}
		return len(history)
	}
	found := sort.Search(4096, func(i int) bool { return lengthAt(i) <= entries })
	length = lengthAt(found)
	return scriptAt(found), length, err
}
