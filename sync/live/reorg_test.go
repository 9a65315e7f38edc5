package live_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/node"
)

// traffic is what a node has sent through a proxy.
type traffic struct {
	mu        sync.Mutex
	bytes     int
	reads     map[string]int // of whole blocks, by hash
	described int            // blocks
	spent     int            // replies of spenttxouts
}

var wholeBlock = regexp.MustCompile(`/rest/block/(\w+)|"getblock","params":\["(\w+)",0\]`)

func (c *traffic) count(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
	reply := httptest.NewRecorder()
	node.ServeHTTP(reply, r)
	c.mu.Lock()
	c.bytes += reply.Body.Len()
	match := wholeBlock.FindStringSubmatch(text)
	switch {
	case match != nil:
		c.reads[match[1]+match[2]]++
	case strings.Contains(text, `"getblock"`):
		c.described++
	case strings.Contains(text, "/rest/spenttxouts/"):
		c.spent++
	}
	c.mu.Unlock()
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes())
}

// deepReorg is a follower at the tip of a real node that has no txindex.
type deepReorg struct {
	*fixture
	bitcoind *rig.Node
	proxy    *rig.Proxy
}

func newDeepReorg(t *testing.T, rest bool, blocks []*wire.MsgBlock, undoBlocks int) deepReorg {
	r := deepReorg{fixture: &fixture{t: t, dir: t.TempDir(), blocks: blocks}}
	r.bitcoind = rigtest.Bitcoind(t, rig.NodeOptions{REST: rest}, blocks)
	r.proxy = rig.StartProxy(&r.bitcoind.RPC)
	t.Cleanup(r.proxy.Close)
	client := node.New(node.Options{
		URL: r.proxy.URL(), Network: chain.Regtest, CookieFiles: []string{r.proxy.CookieFile}, Timeout: rigtest.Patience,
	})
	t.Cleanup(client.Close)
	r.node = &watchedNode{Client: client}
	r.start()
	t.Cleanup(r.stop)
	r.UndoBlocks = undoBlocks
	check(t, r.CatchUp(t.Context()))
	return r
}

// replace has the node leave its last blocks for empty ones, follows it through fault, and checks every answer.
func (r deepReorg) replace(depth int, fault rig.Fault) {
	fork := len(r.blocks) - depth
	r.blocks = slices.Clone(r.blocks[:fork])
	for range depth + 1 {
		height := len(r.blocks)
		r.blocks = append(r.blocks, chaingen.Mine(&r.blocks[height-1].Header, chain.Height(height), payee, 1, nil))
	}
	rigtest.Submit(r.t, &r.bitcoind.RPC, r.blocks[fork:]...)
	r.proxy.Set(fault)
	check(r.t, r.CatchUp(r.t.Context()))
	r.proxy.Set(nil)
	r.settle()
	mempool, err := r.bitcoind.Mempool(r.t.Context())
	check(r.t, err)
	r.expect(mempool...)
}

// REORG_TXS=2000 gives blocks of mainnet's size.
func TestADeepReorgReadsEachBlockOnce(t *testing.T) {
	rigtest.SkipIfShort(t)
	perBlock := rigtest.Scale(t, "REORG_TXS", 20)
	blocks := rigtest.Chain(chaingen.Shape{Seed: 1, Txs: 100 * perBlock, TxsPerBlock: perBlock, EmptyTail: 100})
	chainBytes := 0
	for _, block := range blocks {
		chainBytes += block.SerializeSize()
	}
	for name, rest := range map[string]bool{"spenttxouts": true, "RPC only": false} {
		t.Run(name, func(t *testing.T) {
			sent := traffic{reads: map[string]int{}}
			newDeepReorg(t, rest, blocks, 100).replace(140, sent.count)
			t.Logf("the node sent %d bytes, %.2f times the chain's", sent.bytes, float64(sent.bytes)/float64(chainBytes))
			if sent.bytes > 3*chainBytes || sent.described > 0 || rest != (sent.spent == 40) {
				t.Errorf("%d blocks were described, and %d came with spenttxouts", sent.described, sent.spent)
			}
			const runSize = 32 << 20 // past which parents are read again
			for hash, reads := range sent.reads {
				if reads > 1 && (rest || chainBytes*40/100 < runSize) {
					t.Errorf("block %s was read %d times", hash, reads)
				}
			}
		})
	}
}

func shortChain() []*wire.MsgBlock {
	return rigtest.Chain(chaingen.Shape{Seed: 1, Txs: 900, TxsPerBlock: 30, EmptyTail: 1})
}

func TestABlockWithScatteredParentsIsDescribed(t *testing.T) {
	sent := traffic{reads: map[string]int{}}
	newDeepReorg(t, false, shortChain(), 0).replace(2, sent.count)
	const old, replacing = 2, 3
	if sent.described != 1 || len(sent.reads) != old+replacing {
		t.Errorf("%d blocks were described and %d read", sent.described, len(sent.reads))
	}
}

func TestSpentOutputsThatContradictTheIndexAreNotUsed(t *testing.T) {
	altered := make(chan bool, 10)
	newDeepReorg(t, true, shortChain(), 0).replace(2,
		func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
			reply := httptest.NewRecorder()
			node.ServeHTTP(reply, r)
			body := reply.Body.Bytes()
			if strings.Contains(text, "/rest/spenttxouts/") {
				const firstScript = 1 + 1 + 1 + 8 + 1 // three counts, a value and a length
				body[firstScript+5] ^= 1
				altered <- true
			}
			w.WriteHeader(reply.Code)
			_, _ = w.Write(body)
		})
	if len(altered) == 0 {
		t.Error("spenttxouts was not asked")
	}
}
