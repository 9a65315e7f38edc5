package node

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

func TestRealNodesGiveTheirChain(t *testing.T) {
	t.Parallel()
	blocks := matureChain()[:4]
	best := chain.BlockHash(blocks[3].BlockHash())
	for _, c := range []struct {
		name      string
		node      *rig.Node
		transport Transport
	}{
		{"bitcoind", rigtest.Bitcoind(t, rig.NodeOptions{REST: true}, blocks), REST},
		{"btcd", rigtest.Btcd(t, blocks), RPC},
	} {
		t.Run(c.name, func(t *testing.T) {
			client := clientOf(t, &c.node.RPC)
			status, err := client.Status(t.Context())
			check(t, err)
			status.Size = 0
			if status != (Status{Height: 3, Headers: 3, Best: best}) {
				t.Errorf("the status is %+v", status)
			}

			hashes, err := client.BlockHashes(t.Context(), 2, 10)
			check(t, err)
			if len(hashes) != 2 || hashes[1] != best {
				t.Errorf("the hashes from height 2 are %v, want two, ending in %s", hashes, best)
			}

			raw, err := client.RawBlock(t.Context(), best, nil)
			check(t, err)
			if !bytes.Equal(raw, chaingen.Bytes(blocks[3])) || client.Transport() != c.transport {
				t.Errorf("block %x came by transport %d", raw, client.Transport())
			}
			_, err = client.RawBlock(t.Context(), chain.BlockHash{1}, nil)
			wantFault(t, err, MissingBlock, "does not have block")
		})
	}
}

func TestANodeWithHeadersFarAheadIsSyncing(t *testing.T) {
	t.Parallel()
	blocks := matureChain()
	bitcoind := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks[:2])
	client := clientOf(t, &bitcoind.RPC)
	for ahead := 1; ahead <= 7; ahead++ {
		header := chaingen.Bytes(&blocks[1+ahead].Header)
		check(t, bitcoind.Call(t.Context(), nil, "submitheader", hex.EncodeToString(header)))
		status, err := client.Status(t.Context())
		check(t, err)
		if status.Syncing != (ahead == 7) || status.Headers != chain.Height(1+ahead) {
			t.Errorf("with %d headers ahead the status is %+v", ahead, status)
		}
	}
}

// A node in a test has no peers and no mainnet chain, so these answers are made up.
func TestWhenAMainnetNodeCountsAsSyncing(t *testing.T) {
	const initial, done = `"initialblockdownload":true`, `"initialblockdownload":false`
	btcdTip := func(age time.Duration) string { return fmt.Sprintf(`"mediantime":%d`, time.Now().Add(-age).Unix()) }
	for _, c := range []struct {
		name                   string
		blocks, headers, peers int
		tip                    string
		want                   bool
	}{
		{"at the tip", 500, 500, 8, done, false},
		{"a header ahead", 500, 501, 8, done, false},
		{"a header ahead of an old tip", 500, 501, 0, initial, true},
		{"an old tip, with peers", 500, 500, 1, initial, true},
		{"an old tip, alone", 500, 500, 0, initial, false},
		{"only genesis", 0, 0, 0, initial, true},
		{"btcd at the tip", 500, 500, 8, btcdTip(time.Hour), false},
		{"btcd two days behind", 500, 500, 8, btcdTip(48 * time.Hour), true},
	} {
		info := fmt.Sprintf(`{"blocks":%d,"headers":%d,"bestblockhash":%q,%s}`,
			c.blocks, c.headers, strings.Repeat("0", 64), c.tip)
		url := startFake(t, results(map[string]string{
			"getblockchaininfo":  info,
			"getconnectioncount": fmt.Sprint(c.peers),
		}))
		status, err := newClient(t, Options{URL: url, Network: chain.Mainnet}).Status(t.Context())
		if err != nil || status.Syncing != c.want {
			t.Errorf("%s: got %+v and %v, want Syncing to be %v", c.name, status, err, c.want)
		}
	}
}

func TestAPeerlessNodeFarBehindIsStaleAndWillGrow(t *testing.T) {
	const day, sizeNow = 24 * time.Hour, 5_000_000
	for _, c := range []struct {
		network *chain.Network
		age     time.Duration
		initial bool
		stale   bool
		size    size.Bytes
	}{
		{chain.Mainnet, time.Hour, false, false, sizeNow},
		{chain.Mainnet, 29 * day, true, false, 897e9},
		{chain.Mainnet, 31 * day, true, true, 897e9},
		{chain.Mainnet, 31 * day, false, false, sizeNow}, // with maxtipage
		{chain.Signet, 31 * day, true, false, sizeNow},
	} {
		const layout = `{"blocks":5,"headers":5,"mediantime":%d,"initialblockdownload":%v,"size_on_disk":%d}`
		url := startFake(t, results(map[string]string{
			"getblockchaininfo":  fmt.Sprintf(layout, time.Now().Add(-c.age).Unix(), c.initial, sizeNow),
			"getconnectioncount": "0",
		}))
		got, err := newClient(t, Options{URL: url, Network: c.network}).Status(t.Context())
		if err != nil || got.Syncing || got.Stale != c.stale || got.Size != c.size {
			t.Errorf("%s, %s old: got %+v and %v", c.network.Name, c.age, got, err)
		}
	}
}

func TestCoinsAreCountedWhileTheNodeBuildsItsCoinstatsindex(t *testing.T) {
	t.Parallel()
	proxy := startProxy(t, rigtest.Bitcoind(t, rig.NodeOptions{}, extend(matureChain()[:1], 0)))
	proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		if strings.Contains(text, "gettxoutsetinfo") && !strings.Contains(text, "false]") {
			const reason = "Unable to get data because coinstatsindex is still syncing. Current height: 0"
			_, _ = fmt.Fprintf(w, `{"error":{"code":-32603,"message":%q}}`, reason)
			return
		}
		node.ServeHTTP(w, r)
	})
	stats, err := clientOf(t, &proxy.RPC).CoinStats(t.Context())
	if err != nil || stats == nil || stats.Height != 1 {
		t.Errorf("got %+v and %v", stats, err)
	}
}
