package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

func TestTranscripts(t *testing.T) {
	blocks, _ := rigtest.EarlyMainnet(t)
	st := start(t, setup{node: &rigtest.Simnode(t, chain.Mainnet, blocks).RPC, undoBlocks: 10})
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no transcripts")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		check(t, err)
		for transport, dial := range map[string]func() *rig.Client{"TCP": st.dial, "WebSocket": st.dialWebSocket} {
			t.Run(filepath.Base(file)+" over "+transport, func(t *testing.T) { play(t, string(text), dial) })
		}
	}
}

func play(t *testing.T, transcript string, dial func() *rig.Client) {
	var c *rig.Client
	for i, line := range strings.Split(transcript, "\n") {
		arrow, text, _ := strings.Cut(line, " ")
		switch {
		case line == "":
			c = nil
		case arrow == "-->":
			if c == nil {
				c = dial()
			}
			check(t, c.Send([]byte(text+"\r")))
		case arrow == "<--":
			got, err := c.Reply()
			if errors.Is(err, io.EOF) {
				got = []byte("closed\n")
			}
			pattern := strings.ReplaceAll(regexp.QuoteMeta(text), `\.\.\.`, ".*")
			if !regexp.MustCompile("^" + pattern + "\n$").Match(got) {
				t.Errorf("line %d:\n got %.1000s (%v)\nwant %s", i+1, got, err, text)
			}
		}
	}
}

// headerRoot is the root that a header proof commits to, worked out with btcd's pairing.
func headerRoot(blocks []*wire.MsgBlock) chainhash.Hash {
	var level []chainhash.Hash
	for _, block := range blocks {
		level = append(level, block.BlockHash())
	}
	for len(level) > 1 {
		var above []chainhash.Hash
		for i := 0; i < len(level); i += 2 {
			above = append(above, blockchain.HashMerkleBranches(&level[i], &level[min(i+1, len(level)-1)]))
		}
		level = above
	}
	return level[0]
}

func TestHeaderProofsAcrossChunksAndAReorg(t *testing.T) {
	t.Parallel()
	rigtest.SkipIfShort(t)
	blocks := rigtest.Chain(chaingen.Shape{TxsPerBlock: 1, EmptyTail: 1500})
	sim := rigtest.Simnode(t, chain.Regtest, blocks)
	st := start(t, setup{node: &sim.RPC, undoBlocks: 1000})
	c := st.dial()
	for range 2 {
		for _, cpHeight := range []int{1600, 1, 511, 512, 513, 1023, 1024, 1536} {
			root := headerRoot(blocks[:cpHeight+1])
			for _, height := range []int{0, cpHeight / 2, cpHeight - 1, cpHeight} {
				var proof struct {
					Branch []string
					Root   string
				}
				check(t, c.Call(&proof, "blockchain.block.header", height, cpHeight))
				climbed := rigtest.Climb(t, blocks[height].BlockHash(), height, proof.Branch)
				if proof.Root != root.String() || climbed != root {
					t.Fatalf("height %d under %d: %+v", height, cpHeight, proof)
				}
			}
		}
		length := len(blocks)
		blocks = blocks[:1000:1000]
		for len(blocks) <= length {
			blocks = append(blocks, mineOn(blocks, uint32(length), nil))
		}
		rigtest.Submit(t, &sim.RPC, blocks[1000:]...)
		st.reach(rigtest.Model(t, blocks))
	}
}

func hexOf(tx *wire.MsgTx) string { return fmt.Sprintf("%x", chaingen.Bytes(tx)) }

// The node that electrod uses has no txindex. A twin that has one says what is right.
func TestMethodsThatMirrorTheNode(t *testing.T) {
	blocks := rigtest.Chain(chaingen.Shape{Txs: 30, TxsPerBlock: 10, EmptyTail: 100})
	fees := []string{"-minrelaytxfee=0.0000234", "-incrementalrelayfee=0.0000111"}
	node := rigtest.Bitcoind(t, rig.NodeOptions{Args: fees}, blocks)
	twin := rigtest.Bitcoind(t, rig.NodeOptions{Args: []string{"-txindex"}}, blocks)
	c := start(t, setup{node: &node.RPC, undoBlocks: 10}).dial()
	reward := func(height int) []chaingen.Coin {
		tx := blocks[height].Transactions[0]
		owner, _ := chaingen.OwnerOf(tx.TxOut[0].PkScript, 100)
		return []chaingen.Coin{chaingen.CoinOf(tx, 0, owner)}
	}
	pay := func(coins []chaingen.Coin, fee chain.Amount) *wire.MsgTx {
		return chaingen.Spend(coins, chaingen.Owner(500).Pay(coins[0].Value-fee))
	}
	expect := func(want string, method string, params ...any) {
		t.Helper()
		var got json.RawMessage
		if err := c.Call(&got, method, params...); err != nil {
			got = []byte(err.Error())
		}
		if !strings.Contains(string(got), want) {
			t.Errorf("%s: got %s, want %s", method, got, want)
		}
	}
	expect(`{"mempoolminfee":0.00002340,"minrelaytxfee":0.00002340,"incrementalrelayfee":0.00001110}`, "mempool.get_info")
	expect(`0.00002340`, "blockchain.relayfee")

	parent := pay(reward(10), 1000)
	child := pay([]chaingen.Coin{chaingen.CoinOf(parent, 0, 500)}, 2000)
	const (
		broadcast        = "blockchain.transaction.broadcast"
		broadcastPackage = "blockchain.transaction.broadcast_package"
	)
	family := []string{hexOf(parent), hexOf(child)}
	expect(`{"success":true}`, broadcastPackage, family)
	parentEntry := fmt.Sprintf(`{"height":0,"tx_hash":"%s","fee":1000}`, parent.TxHash())
	childEntry := fmt.Sprintf(`{"height":-1,"tx_hash":"%s","fee":2000}`, child.TxHash())
	payee := model.ScriptHash(chaingen.Owner(500).Script())
	expect("["+parentEntry+","+childEntry+"]", "blockchain.scripthash.get_mempool", payee)
	expect(`[[20,99],[10,99]]`, "mempool.get_fee_histogram")
	expect(`"package_msg":"success"`, broadcastPackage, family, true)
	expect(parent.TxHash().String(), broadcast, strings.ToUpper(hexOf(parent))) // again

	cheap := pay(reward(10), 1001)
	refusal := fmt.Sprintf(`{"success":false,"errors":[{"txid":"%s","error":"insufficient fee`, cheap.TxHash())
	expect(refusal, broadcastPackage, []string{hexOf(cheap)})
	expect("code 1 message: the transaction was rejected by network rules.\n\ninsufficient fee", broadcast, hexOf(cheap))
	strangers := []string{hexOf(pay(reward(11), 1000)), hexOf(pay(reward(12), 1000))}
	expect("package topology disallowed", broadcastPackage, strangers)

	check(t, twin.Send(t.Context(), parent))
	for _, tx := range append(blocks[102].Transactions, parent) {
		var got, want map[string]any
		txid := tx.TxHash().String()
		check(t, c.Call(&got, "blockchain.transaction.get", txid, true))
		rigtest.Eventually(t, func() error { return twin.Call(t.Context(), &want, "getrawtransaction", txid, 1) })
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("\n got %v\nwant %v", got, want)
		}
	}
}

func TestFeeEstimatesAreTheNodes(t *testing.T) {
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, nil)
	walk := rigtest.NewWalk(t, &node.RPC, 1)
	// The node learns only while its tip is recent, and needs this many blocks to estimate.
	check(t, node.Call(t.Context(), nil, "setmocktime", walk.Tip().Timestamp.Unix()))
	for range 25 {
		walk.Pay()
		walk.Pay()
		walk.Mine()
	}
	c := start(t, setup{node: &node.RPC}).dial()
	for _, params := range [][]any{{10}, {10, "CONSERVATIVE"}, {10, "economical"}, {1008}} {
		var got float64
		var want struct{ FeeRate float64 }
		check(t, c.Call(&got, "blockchain.estimatefee", params...))
		check(t, node.Call(t.Context(), &want, "estimatesmartfee", params...))
		if got != want.FeeRate || got <= 0 {
			t.Errorf("%v: got %v, want %v", params, got, want.FeeRate)
		}
	}
}
