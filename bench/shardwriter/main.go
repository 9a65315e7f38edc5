// Command shardwriter writes a regtest index with a 32nd of mainnet's rows, through
// the loaders of the first sync. Its scripts and coins are all in one shard, which
// makes that as dense as mainnet's. Its txids fall where their hashes put them.
//
// The benchmark also compiles it inside checkouts of older releases, to get their
// formats, so it uses only what those have too.
package main

import (
	"flag"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"

	"electrod/bench/internal/shard"
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store"
)

// A 32nd of mainnet.
const (
	shardTxs     = 44_000_000
	shardScripts = 47_000_000
)

type writer struct {
	store    *store.Store
	key      *shortid.Key
	random   *rand.Rand
	txs      chain.TxNum // with the genesis coinbase
	scripts  int
	manifest shard.Manifest

	realTxs map[chain.TxNum]*chain.Tx // the wallet's; the others have only a txid and a size
	known   []knownScript
	coins   []store.Coin // in order of script, number and index
	outputs []uint16     // by transaction, how many output indexes have been tried
}

func main() {
	log.SetFlags(log.Ltime)
	dir := flag.String("dir", "", "an empty directory, for the index and its manifest")
	scale := flag.Float64("scale", 1, "the part of a whole shard to write, from 0.01 to 1")
	flag.Parse()
	if *dir == "" || *scale < 0.01 || *scale > 1 {
		flag.Usage()
		os.Exit(2)
	}
	if err := write(*dir, *scale); err != nil {
		log.Fatal(err)
	}
}

func write(dir string, scale float64) error {
	genesis, err := chain.Regtest.Genesis()
	if err != nil {
		return err
	}
	options := store.Options{Cache: 8 << 20, WriteBuffers: 64 << 20, BackgroundJobs: 1}
	index, err := store.Open(filepath.Join(dir, shard.DataDir), genesis, options)
	if err != nil {
		return err
	}
	defer index.Close()
	blocks := chain.TxNum(scale * shardTxs / shard.TxsPerBlock)
	w := &writer{
		store:   index,
		key:     index.Key(),
		random:  rand.New(rand.NewPCG(1, 2)),
		txs:     1 + blocks*shard.TxsPerBlock,
		scripts: int(scale * shardScripts),
		realTxs: map[chain.TxNum]*chain.Tx{},
	}
	w.manifest = shard.Manifest{Key: *w.key, Headers: []chain.Header{genesis.Header}, Txs: int(w.txs)}
	steps := []struct {
		name string
		run  func() error
	}{
		{"the wallet", w.planWallet},
		{"the chain", w.writeChain},
		{"the txids", w.writeTxids},
		{"the histories", w.writeHistory},
		{"the coins", w.writeCoins},
	}
	for _, step := range steps {
		log.Printf("writing %s", step.name)
		if err := step.run(); err != nil {
			return err
		}
	}
	if err := endFirstSync(index); err != nil {
		return err
	}
	log.Printf("the column families: %v", index.FamilySizes())
	return w.manifest.Save(filepath.Join(dir, shard.ManifestFile))
}

// endFirstSync calls one method by either of its names. The first is that of release 0.1.0.
func endFirstSync(index any) error {
	if old, ok := index.(interface{ CommitProgress([]byte) error }); ok {
		return old.CommitProgress(nil)
	}
	return index.(interface{ CommitResumeState([]byte) error }).CommitResumeState(nil)
}
