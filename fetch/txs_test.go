package fetch

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"go.uber.org/goleak"

	"electrod/fetch/txcache"
	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/node"
)

var check = rigtest.Check

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func busyChain() []*wire.MsgBlock {
	return rigtest.Chain(chaingen.Shape{Seed: 1, Txs: 100, TxsPerBlock: 20})
}

// wanted is transactions to fetch, and their bytes as btcd writes them.
type wanted struct {
	locations []chain.TxLocation
	raw       map[chain.TxID][]byte
}

func txsOf(t *testing.T, blocks ...*wire.MsgBlock) wanted {
	w := wanted{raw: map[chain.TxID][]byte{}}
	for _, block := range blocks {
		var parsed wire.MsgBlock
		places, err := parsed.DeserializeTxLoc(bytes.NewBuffer(chaingen.Bytes(block)))
		check(t, err)
		for i, tx := range block.Transactions {
			at := chain.TxLocation{
				ID: chain.TxID(tx.TxHash()), Block: chain.BlockHash(block.BlockHash()),
				Offset: places[i].TxStart, Size: places[i].TxLen,
			}
			w.locations = append(w.locations, at)
			w.raw[at.ID] = chaingen.Bytes(tx)
		}
	}
	return w
}

func (w wanted) fetch(ctx context.Context, f *Fetcher) error {
	return w.fetchAs(ctx, f, caller.Indexer)
}

func (w wanted) fetchAs(ctx context.Context, f *Fetcher, who caller.Caller) error {
	txs, err := f.Txs(ctx, who, w.locations)
	for id, raw := range w.raw {
		if err == nil && (txs[id] == nil || !bytes.Equal(txs[id].Raw, raw)) {
			return fmt.Errorf("wrong bytes for %s", id)
		}
	}
	return err
}

// spy counts the requests for whole blocks but the first, and may have a fault strike.
type spy struct {
	*rig.Proxy
	blocks atomic.Int32
}

func spyOn(t *testing.T, bitcoind *rig.Node) *spy {
	s := &spy{Proxy: rig.StartProxy(&bitcoind.RPC)}
	t.Cleanup(s.Close)
	s.strike(nil)
	return s
}

func (s *spy) strike(fault rig.Fault) {
	s.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		isBlock := strings.Contains(text, "/rest/block/") || strings.Contains(text, `"getblock"`)
		if isBlock && !strings.Contains(text, chain.Regtest.GenesisHash().String()) {
			s.blocks.Add(1)
		}
		if strings.HasPrefix(text, "/rest/blockpart/") { // so that every node is alike
			node = withoutBlockPart(node)
		}
		if fault == nil {
			node.ServeHTTP(w, r)
		} else {
			fault(w, r, text, node)
		}
	})
}

func withoutBlockPart(node http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", node)
	mux.HandleFunc("/rest/blockpart/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNotFound) })
	return mux
}

func (s *spy) wantBlocks(t *testing.T, want int32) {
	t.Helper()
	if got := s.blocks.Swap(0); got != want {
		t.Errorf("%d whole blocks were fetched, want %d", got, want)
	}
}

// uncached has room for one block.
func uncached(t *testing.T, rpc *rig.RPC) *Fetcher {
	client := node.New(node.Options{
		URL: rpc.URL(), Network: rpc.Network, CookieFiles: []string{rpc.CookieFile}, Timeout: rigtest.Patience,
	})
	t.Cleanup(client.Close)
	return New(Config{Node: client})
}

func wantFault(t *testing.T, err error, fault node.Fault, text string) {
	t.Helper()
	if node.FaultOf(err) != fault || !strings.Contains(err.Error(), text) {
		t.Fatalf("got fault %d (%v), want %d with %q", node.FaultOf(err), err, fault, text)
	}
}

func TestOneFailedCallDoesNotTurnTheTxindexOff(t *testing.T) {
	t.Parallel()
	blocks := busyChain()
	bitcoind := rigtest.Bitcoind(t, rig.NodeOptions{Args: []string{"-txindex"}}, blocks)
	rigtest.Eventually(t, func() error {
		return bitcoind.Call(t.Context(), nil, "getrawtransaction", blocks[105].Transactions[0].TxHash().String())
	})
	proxy := spyOn(t, bitcoind)
	f := uncached(t, &proxy.RPC)
	wallet := txsOf(t, blocks[101:]...)

	check(t, txsOf(t, blocks[0]).fetch(t.Context(), f)) // which no txindex has
	check(t, wallet.fetch(t.Context(), f))
	proxy.wantBlocks(t, 0)

	proxy.strike(func(w http.ResponseWriter, _ *http.Request, text string, _ http.Handler) {
		const member = `{"result":null,"error":{"code":-28,"message":"Loading block index…"},"id":0}`
		members := strings.Count(text, "getrawtransaction")
		if members == 0 {
			_, _ = io.WriteString(w, member)
			return
		}
		_, _ = io.WriteString(w, "["+strings.Repeat(member+",", members-1)+member+"]")
	})
	wantFault(t, wallet.fetch(t.Context(), f), node.WarmingUp, "is starting")
	proxy.strike(nil)
	check(t, wallet.fetch(t.Context(), f))
	proxy.wantBlocks(t, 0)
}

func TestALoneTransactionComesFromTheTxindexOverREST(t *testing.T) {
	t.Parallel()
	blocks := busyChain()
	bitcoind := rigtest.Bitcoind(t, rig.NodeOptions{REST: true, Args: []string{"-txindex"}}, blocks)
	lone := txsOf(t, blocks[50])
	id := lone.locations[0].ID.String()
	rigtest.Eventually(t, func() error { return bitcoind.Call(t.Context(), nil, "getrawtransaction", id) })
	proxy := spyOn(t, bitcoind)
	f := uncached(t, &proxy.RPC)

	for _, c := range []struct {
		name       string
		rest       http.HandlerFunc // in place of the node's
		rpc, whole int32
	}{
		{name: "as the node sends it"},
		{name: "refused by a proxy", rest: http.NotFound, rpc: 1},
		{name: "other bytes", rest: func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte{1}) }, whole: 1},
	} {
		var rpc atomic.Int32
		proxy.strike(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
			switch {
			case strings.HasPrefix(text, "/rest/tx/"+id) && c.rest != nil:
				node = c.rest
			case strings.Contains(text, "getrawtransaction") && strings.Contains(text, id):
				rpc.Add(1)
			}
			node.ServeHTTP(w, r)
		})
		check(t, lone.fetch(t.Context(), f))
		proxy.wantBlocks(t, c.whole)
		if rpc.Load() != c.rpc {
			t.Errorf("%s: %d RPC calls, want %d", c.name, rpc.Load(), c.rpc)
		}
	}
}

// blockPart plays Core 31's route, which the spy hides.
func blockPart(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
	var hash string
	var offset, length int
	parsed, _ := fmt.Sscanf(text, "/rest/blockpart/%64s.bin?offset=%d&size=%d", &hash, &offset, &length)
	if parsed < 3 {
		node.ServeHTTP(w, r)
		return
	}
	whole := httptest.NewRecorder()
	node.ServeHTTP(whole, httptest.NewRequest(http.MethodGet, "/rest/block/"+hash+".bin", nil))
	_, _ = w.Write(whole.Body.Bytes()[offset:][:length])
}

// alterWitness changes the last byte of a block's last witness.
func alterWitness(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
	reply := httptest.NewRecorder()
	node.ServeHTTP(reply, r)
	body := reply.Body.Bytes()
	if strings.HasPrefix(text, "/rest/block/") {
		const lockTime = 4
		body[len(body)-lockTime-1] ^= 1
	}
	w.WriteHeader(reply.Code)
	_, _ = w.Write(body)
}

func TestFetchingWithoutATxindex(t *testing.T) {
	t.Parallel()
	blocks := busyChain()
	proxy := spyOn(t, rigtest.Bitcoind(t, rig.NodeOptions{REST: true}, blocks))
	wallet := txsOf(t, blocks[101:]...)
	run := func(name string, test func(t *testing.T, f *Fetcher)) {
		proxy.strike(nil)
		proxy.blocks.Store(0)
		t.Run(name, func(t *testing.T) { test(t, uncached(t, &proxy.RPC)) })
	}

	run("each block is fetched once", func(t *testing.T, f *Fetcher) {
		check(t, wallet.fetch(t.Context(), f))
		proxy.wantBlocks(t, 5)
	})
	run("one failed blockpart costs one block", func(t *testing.T, f *Fetcher) {
		proxy.strike(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
			if strings.Contains(text, "/rest/blockpart/"+blocks[5].BlockHash().String()) {
				http.Error(w, "I/O error reading", http.StatusInternalServerError)
				return
			}
			blockPart(w, r, text, node)
		})
		check(t, txsOf(t, blocks[5]).fetch(t.Context(), f))
		check(t, wallet.fetch(t.Context(), f))
		proxy.wantBlocks(t, 1)
	})
	run("an altered witness is neither served nor kept", func(t *testing.T, f *Fetcher) {
		last := txsOf(t, blocks[105])
		proxy.strike(alterWitness)
		wantFault(t, last.fetch(t.Context(), f), node.DamagedBlock, blocks[105].BlockHash().String())
		proxy.strike(nil)
		check(t, last.fetch(t.Context(), f))
	})
	run("only a trusted subscriber's second load needs no node", func(t *testing.T, f *Fetcher) {
		cache, err := txcache.Open(t.TempDir(), size.MiB, slog.Default())
		check(t, err)
		defer cache.Close()
		f.UseSaved(Saved{Cache: cache})
		browsed := txsOf(t, blocks[5])
		check(t, browsed.fetch(t.Context(), f))
		strangers := txsOf(t, blocks[6])
		check(t, strangers.fetchAs(t.Context(), f, caller.Caller{Purpose: caller.Subscribed}))
		check(t, wallet.fetchAs(t.Context(), f, caller.Caller{Trusted: true, Purpose: caller.Subscribed}))
		proxy.Set(func(w http.ResponseWriter, _ *http.Request, _ string, _ http.Handler) {
			w.WriteHeader(http.StatusServiceUnavailable)
		})
		check(t, wallet.fetch(t.Context(), f))
		wantFault(t, browsed.fetch(t.Context(), f), node.ShuttingDown, "shutting down")
		wantFault(t, strangers.fetch(t.Context(), f), node.ShuttingDown, "shutting down")
		for _, own := range wallet.locations { // of which some are in the block that is in memory
			_, err := f.Txs(t.Context(), caller.Caller{}, []chain.TxLocation{own})
			wantFault(t, err, node.ShuttingDown, "shutting down")
		}
	})
	run("a witness that is damaged in the files is asked of the node", func(t *testing.T, f *Fetcher) {
		hash := chain.BlockHash(blocks[105].BlockHash())
		raw := chaingen.Bytes(blocks[105])
		raw[len(raw)-5] ^= 1
		f.UseLocalBlocks(&memoryBlocks{blocks: map[chain.BlockHash][]byte{hash: raw}})
		var block chain.Block
		check(t, f.WitnessBlock(t.Context(), hash, &block))
		if !bytes.Equal(block.Raw, chaingen.Bytes(blocks[105])) {
			t.Error("the damaged block was given")
		}
	})
	run("local bytes are checked, and the node has the last word", func(t *testing.T, f *Fetcher) {
		local := &memoryBlocks{blocks: map[chain.BlockHash][]byte{}}
		for _, block := range blocks[102:] {
			local.blocks[chain.BlockHash(block.BlockHash())] = chaingen.Bytes(block)
		}
		local.blocks[chain.BlockHash(blocks[102].BlockHash())][100] ^= 1 // in the coinbase
		f.UseLocalBlocks(local)
		check(t, wallet.fetch(t.Context(), f))
		proxy.wantBlocks(t, 2)
		if local.distrusted.Load() == 0 {
			t.Error("the damage was not reported")
		}
	})
}

func TestADamagedBlockFileIsNamed(t *testing.T) {
	t.Parallel()
	blocks := busyChain()
	bitcoind := rigtest.Bitcoind(t, rig.NodeOptions{Args: []string{"-blocksxor=0"}}, blocks)
	bitcoind.Stop()
	path := filepath.Join(filepath.Dir(bitcoind.CookieFile), "blocks", "blk00000.dat")
	file, err := os.ReadFile(path)
	check(t, err)
	coinbase := blocks[6].Transactions[0]
	start := bytes.Index(file, chaingen.Bytes(coinbase))
	file[start+bytes.Index(file[start:], coinbase.TxOut[0].PkScript)+5] ^= 1
	check(t, os.WriteFile(path, file, 0o600))
	check(t, bitcoind.Start(rigtest.Context(t)))

	err = txsOf(t, blocks[6]).fetch(t.Context(), uncached(t, &bitcoind.RPC))
	wantFault(t, err, node.DamagedBlock, "damaged copy of block "+blocks[6].BlockHash().String())
	wantFault(t, err, node.DamagedBlock, "-reindex")
}

type memoryBlocks struct {
	blocks     map[chain.BlockHash][]byte
	distrusted atomic.Int32
}

func (m *memoryBlocks) ReadBlock(hash chain.BlockHash, dst []byte) ([]byte, bool) {
	return append(dst, m.blocks[hash]...), m.blocks[hash] != nil
}

func (m *memoryBlocks) ReadPart(hash chain.BlockHash, offset, size int) ([]byte, bool) {
	if m.blocks[hash] == nil {
		return nil, false
	}
	return bytes.Clone(m.blocks[hash][offset:][:size]), true
}

func (m *memoryBlocks) Distrust(chain.BlockHash, error) { m.distrusted.Add(1) }
