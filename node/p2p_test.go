package node

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"electrod/internal/chain"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// The node's own block files start with its magic.
func TestACustomSignetHasItsOwnMagic(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("61", 300) + "51" // whose length takes three bytes
	options := rig.NodeOptions{Network: chain.Signet, Args: []string{"-signetchallenge=" + long, "-blocksxor=0"}}
	bitcoind := rigtest.Bitcoind(t, options, nil)
	c := newClient(t, Options{URL: bitcoind.URL(), Network: chain.Signet, CookieFiles: []string{bitcoind.CookieFile}})
	magic, err := c.Magic(t.Context())
	check(t, err)
	bitcoind.Stop()
	file, err := os.ReadFile(filepath.Join(filepath.Dir(bitcoind.CookieFile), "blocks", "blk00000.dat"))
	check(t, err)
	if uint32(magic) != binary.LittleEndian.Uint32(file) || magic == chain.Signet.Params.Net {
		t.Errorf("got %08x, and the node writes %x", uint32(magic), file[:4])
	}
}

func TestPeersOfTheBLAKE2bChainAreAskedOnlyForBlocksBeforeTheFork(t *testing.T) {
	c := newClient(t, Options{URL: startFake(t, results(map[string]string{
		"getpeerinfo": `[{"id":1,"services":"0000000000000409"},{"id":2,"services":"0000000010000409"},` +
			`{"id":3,"services":"0000000000000408"}]`,
		"getnodeaddresses": `[{"services":1033,"address":"192.0.2.1","port":8333},` +
			`{"services":268436489,"address":"192.0.2.2","port":8333}]`,
	}))})
	for height, want := range map[chain.Height]string{961_631: "[1 2]", 961_632: "[1]"} {
		peers, err := c.PeersWith(t.Context(), height)
		if err != nil || fmt.Sprint(peers) != want {
			t.Errorf("for block %d: got %v and %v, want %s", height, peers, err, want)
		}
	}
	addresses, err := c.PeerAddresses(t.Context())
	if err != nil || fmt.Sprint(addresses) != "[192.0.2.1:8333]" {
		t.Errorf("got %v and %v", addresses, err)
	}
}
