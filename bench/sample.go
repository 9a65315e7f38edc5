package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"sort"
	"strconv"

	"electrod/internal/disk"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
)

type placedTx struct {
	ID     string
	Height int
}

// sample is what to ask about. It is seeded, so every server gets the same questions.
type sample struct {
	rand   *rand.Rand
	owners []int // the used ones, shuffled, less 1
	used   int   // how many scripts of each kind have been drawn
	unused int
	txs    []placedTx // of the whole chain, shuffled
}

func newSample(c *benchChain) *sample {
	random := rand.New(rand.NewPCG(1, 2))
	return &sample{rand: random, owners: random.Perm(c.Outputs * 41 / 100)}
}

// sampleTxs gives every twentieth transaction of the chain, shuffled. It is kept beside the chain.
func sampleTxs(ctx context.Context, node *chainNode) (txs []placedTx, err error) {
	path := filepath.Join(node.chain.dir, "sample.json")
	text, err := os.ReadFile(path)
	if err == nil {
		return txs, json.Unmarshal(text, &txs)
	}
	txs, err = drawTxs(ctx, node)
	if err != nil {
		return nil, err
	}
	text, err = json.Marshal(txs)
	if err != nil {
		return nil, err
	}
	return txs, disk.WriteFile(path, text, 0o600)
}

func drawTxs(ctx context.Context, node *chainNode) (txs []placedTx, err error) {
	const stride = 20
	random := rand.New(rand.NewPCG(3, 4))
	for height := 1; height <= int(node.chain.Height); height++ {
		var hash string
		var block struct{ Tx []string }
		if err := node.Call(ctx, &hash, "getblockhash", height); err != nil {
			return nil, err
		}
		if err := node.Call(ctx, &block, "getblock", hash, 1); err != nil {
			return nil, err
		}
		first := random.IntN(stride)
		for i := first; i < len(block.Tx); i += stride {
			txs = append(txs, placedTx{block.Tx[i], height})
		}
	}
	random.Shuffle(len(txs), reflect.Swapper(txs))
	return txs, nil
}

// unusedOwner and those after it are in no generated chain.
const unusedOwner chaingen.Owner = 1 << 50

func scriptOf(owner chaingen.Owner) string { return model.ScriptHash(owner.Script()) }

// usedScripts draws evenly from the chain's owners, and none twice until all have been drawn.
func (s *sample) usedScripts(count int) []string {
	scripts := make([]string, count)
	for i := range scripts {
		scripts[i] = scriptOf(chaingen.Owner(1 + s.owners[s.used%len(s.owners)]))
		s.used++
	}
	return scripts
}

// unusedScripts draws none twice.
func (s *sample) unusedScripts(count int) []string {
	scripts := make([]string, count)
	for i := range scripts {
		s.unused++
		scripts[i] = scriptOf(unusedOwner + chaingen.Owner(s.unused))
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

func txParams(txs []placedTx, withHeight bool) (params []string) {
	for _, tx := range txs {
		text := strconv.Quote(tx.ID)
		if withHeight {
			text += fmt.Sprint(",", tx.Height)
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
