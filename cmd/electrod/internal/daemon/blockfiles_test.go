package daemon

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"github.com/linxGnu/grocksdb"

	"electrod/cmd/electrod/internal/config"
	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/store"
)

// filesNode is a real node with small block files, in a directory of their own.
type filesNode struct {
	*rig.Node
	t         *testing.T
	blocksDir string // as the node is given it
	proxy     *rig.Proxy
	fetches   atomic.Int64 // of blocks and transactions, through the proxy
}

func startFilesNode(t *testing.T) *filesNode {
	n := &filesNode{t: t, blocksDir: t.TempDir()}
	args := []string{"-fastprune", "-blocksdir=" + n.blocksDir, "-checkblockindex=0"}
	n.Node = rigtest.Bitcoind(t, rig.NodeOptions{REST: true, Args: args}, nil)
	n.proxy = rig.StartProxy(&n.RPC)
	t.Cleanup(n.proxy.Close)
	n.proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		isProbe := strings.Contains(text, chaingen.Genesis().BlockHash().String()) // of what the node offers
		for _, fetch := range []string{"/rest/block", "/rest/tx", `"getblock"`, `"getrawtransaction"`} {
			if strings.Contains(text, fetch) && !isProbe {
				n.fetches.Add(1)
			}
		}
		node.ServeHTTP(w, r)
	})
	return n
}

// reading sets a daemon up to read the block files in dir.
func (n *filesNode) reading(dir string) setup {
	adjust := func(c *config.Config, _ *plan) { c.Node.BlocksDir = dir }
	return setup{dir: n.t.TempDir(), node: &n.proxy.RPC, undoBlocks: 3, adjust: adjust}
}

// download gives the node blocks as its peers would: the headers first, and then the blocks out of order.
func (n *filesNode) download(seed uint64, blocks []*wire.MsgBlock) {
	random := rand.New(rand.NewPCG(seed, 0))
	for _, block := range blocks {
		check(n.t, n.Call(n.t.Context(), nil, "submitheader", hex.EncodeToString(chaingen.Bytes(&block.Header))))
	}
	for window := range slices.Chunk(slices.Clone(blocks), 12) {
		random.Shuffle(len(window), func(i, j int) { window[i], window[j] = window[j], window[i] })
		rigtest.Submit(n.t, &n.RPC, window...)
	}
}

func (n *filesNode) expectNoFetches(when string) {
	n.t.Helper()
	if fetches := n.fetches.Swap(0); fetches > 0 {
		n.t.Errorf("%s, the node was asked for %d blocks or transactions", when, fetches)
	}
}

// filesChain has transactions from height 101 on, which spend no coinbase of those blocks.
func filesChain() []*wire.MsgBlock {
	return rigtest.Chain(chaingen.Shape{Seed: 3, Txs: 1500, TxsPerBlock: 30})
}

// rival replaces the blocks from a height on with a longer branch, in which each transaction comes a block later.
func rival(blocks []*wire.MsgBlock, from int, salt uint32) []*wire.MsgBlock {
	branch := append(slices.Clone(blocks[:from]), mineOn(blocks[:from], salt, nil))
	for _, block := range blocks[from:] {
		branch = append(branch, mineOn(branch, salt, block.Transactions[1:]))
	}
	return branch
}

// everyRow reads a closed index without the store. Tables of pages are numbered in whatever order they were started,
// so it leaves out those numbers, and the row that lists them.
func everyRow(t *testing.T, dataDir string) map[string]string {
	options := grocksdb.NewDefaultOptions()
	defer options.Destroy()
	names, err := grocksdb.ListColumnFamilies(options, store.Dir(dataDir))
	check(t, err)
	perFamily := slices.Repeat([]*grocksdb.Options{options}, len(names))
	db, families, err := grocksdb.OpenDbForReadOnlyColumnFamilies(options, store.Dir(dataDir), names, perFamily, false)
	check(t, err)
	defer db.Close()
	read := grocksdb.NewDefaultReadOptions()
	defer read.Destroy()
	rows := map[string]string{}
	for i, family := range families {
		row := db.NewIteratorCF(read, family)
		for row.SeekToFirst(); row.Valid(); row.Next() {
			key := row.Key().Data()
			if names[i] == "pages" {
				key = key[4:]
			}
			rows[fmt.Sprintf("%s %x", names[i], key)] = string(row.Value().Data())
		}
		check(t, row.Err())
		row.Close()
		family.Destroy()
	}
	delete(rows, fmt.Sprintf("default %x", "tiers"))
	return rows
}

func TestAnIndexFromBlockFilesHasTheRowsOfOneOverREST(t *testing.T) {
	t.Parallel()
	rigtest.SkipIfShort(t)
	stale := filesChain()
	blocks := rival(stale, 140, 1)
	n := startFilesNode(t)
	n.download(1, stale[1:])
	n.download(2, blocks[140:])

	fromFiles := n.reading(n.blocksDir)
	overREST := n.reading("")
	fromFiles.undoBlocks = 0 // an undo record lists its scripts in no fixed order
	overREST.undoBlocks = 0
	empty, err := openDaemon(t.Context(), fromFiles)
	check(t, err)
	empty.close()
	check(t, os.CopyFS(overREST.dir, os.DirFS(fromFiles.dir))) // so that both have one hash key

	check(t, quietDaemon(t, fromFiles).Index(t.Context()))
	n.expectNoFetches("with the files")
	check(t, quietDaemon(t, overREST).Index(t.Context()))
	if fetches := n.fetches.Swap(0); fetches < int64(len(blocks)-1) {
		t.Errorf("without the files, the node was asked for only %d blocks", fetches)
	}
	got := everyRow(t, fromFiles.dir)
	want := everyRow(t, overREST.dir)
	if !maps.Equal(got, want) || len(want) < len(blocks) {
		maps.DeleteFunc(got, func(key, value string) bool { return want[key] == value })
		t.Errorf("of %d rows, these differ: %.2000q", len(want), slices.Sorted(maps.Keys(got)))
	}

	// The index that was made without the files learns their positions in the background.
	overREST.adjust = fromFiles.adjust
	st := start(t, overREST)
	rigtest.Eventually(t, func() error {
		_, err := os.Stat(filepath.Join(overREST.dir, "block-positions"))
		return err
	})
	n.Kill()
	expectTransactions(t, st.dial(), blocks)
}

func TestBlockFilesAreReadWhileTheNodeWritesReorganisesReindexesAndCrashes(t *testing.T) {
	rigtest.SkipUnlessLong(t)
	t.Parallel()
	blocks := filesChain()
	n := startFilesNode(t)
	n.download(1, blocks[1:110])
	s := n.reading(n.blocksDir)
	s.budget = tiny
	overREST := start(t, setup{node: &n.RPC, undoBlocks: 3})

	// The first sync runs behind a node that has every header, and so counts as syncing.
	for _, block := range blocks[110:] {
		check(t, n.Call(t.Context(), nil, "submitheader", hex.EncodeToString(chaingen.Bytes(&block.Header))))
	}
	synced := make(chan error)
	indexer := quietDaemon(t, s)
	go func() { synced <- indexer.Index(t.Context()) }()
	n.download(2, blocks[110:])
	check(t, <-synced)
	fromFiles := start(t, s)
	bothReach := func() {
		t.Helper()
		m := rigtest.Model(t, blocks)
		for _, st := range []*stack{fromFiles, overREST} {
			st.reach(m)
		}
		expectTransactions(t, fromFiles.dial(), blocks)
	}
	bothReach()
	n.expectNoFetches("while it wrote")

	blocks = rival(blocks, 135, 1) // beyond the undo records, so old blocks and transactions are read
	n.download(3, blocks[135:])
	bothReach()
	n.expectNoFetches("in a reorg")

	n.Stop()
	check(t, n.Start(rigtest.Context(t), "-reindex"))
	expectTransactions(t, fromFiles.dial(), blocks)
	check(t, n.AwaitHeight(rigtest.Context(t), chain.Height(len(blocks)-1)))
	blocks = rival(blocks, 145, 2)
	n.download(4, blocks[145:])
	bothReach()
	n.expectNoFetches("around a reindex")

	// A node that is killed forgets its latest blocks, and writes others over them.
	n.Stop()
	check(t, n.Start(rigtest.Context(t)))
	fork := len(blocks) - 2 // blocks that exist nowhere can be left only by their undo records
	lost := rival(blocks, fork, 3)
	n.download(5, lost[fork:])
	fromFiles.reach(rigtest.Model(t, lost))
	n.Kill()
	check(t, n.Start(rigtest.Context(t)))
	blocks = rival(rival(blocks, 138, 4), 139, 5)
	n.download(6, blocks[138:])
	bothReach()
	fromFiles.nodes.BlockFiles().Scan(t.Context())
	n.fetches.Store(0)
	expectTransactions(t, fromFiles.dial(), blocks)
	n.expectNoFetches("after a crash and a scan")
	fromFiles.verify()
}

func TestDamagedAndMissingBlockFilesAreMadeUpForByTheNode(t *testing.T) {
	t.Parallel()
	blocks := filesChain()
	n := startFilesNode(t)
	rigtest.Submit(t, &n.RPC, blocks[1:]...)
	copied := t.TempDir()
	check(t, os.CopyFS(copied, os.DirFS(filepath.Join(n.blocksDir, "regtest", "blocks"))))
	key, err := os.ReadFile(filepath.Join(copied, "xor.dat"))
	check(t, err)
	paths, _ := filepath.Glob(filepath.Join(copied, "blk*.dat"))
	damage := func(tx *wire.MsgTx) {
		for _, path := range paths {
			stored, _ := os.ReadFile(path)
			plain := slices.Clone(stored)
			for i := range plain {
				plain[i] ^= key[i%len(key)]
			}
			if at := bytes.Index(plain, chaingen.Bytes(tx)); at >= 0 {
				stored[at+20] ^= 1
				check(t, os.WriteFile(path, stored, 0o600))
				return
			}
		}
		t.Fatal("the transaction is in no file")
	}
	damage(blocks[130].Transactions[5])
	check(t, os.Remove(paths[2]))
	check(t, os.Truncate(paths[3], 20_000))

	st := start(t, n.reading(copied))
	st.expect(rigtest.Model(t, blocks))
	damage(blocks[140].Transactions[5])
	expectTransactions(t, st.dial(), blocks)
	if said := strings.Count(st.logged.String(), "does not hold what it should"); said != 1 {
		t.Errorf("the damage was reported %d times:\n%s", said, st.logged)
	}
	most := len(blocks) / 2
	if st.nodes.Client.LastFeatures().BlockPart { // so the node is asked for each transaction, and not for each block
		most = 1500 / 4
	}
	if fetches := n.fetches.Load(); fetches == 0 || fetches > int64(most) {
		t.Errorf("the node was asked for %d blocks or transactions", fetches)
	}
}
