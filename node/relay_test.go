package node

import (
	"testing"

	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rigtest"
)

func TestBtcdIsGivenOnlyTheArgumentsThatItTakes(t *testing.T) {
	t.Parallel()
	blocks := matureChain()
	c := clientOf(t, &rigtest.Btcd(t, blocks).RPC)
	tx := spendFirstReward(blocks)
	check(t, c.Relay().Broadcast(t.Context(), chaingen.Bytes(tx), 0))
	described, err := c.Describe(t.Context(), chaingen.Bytes(tx))
	check(t, err)
	if string(described["txid"]) != `"`+tx.TxHash().String()+`"` {
		t.Errorf("described %s", described["txid"])
	}
	features, err := c.Features(t.Context())
	check(t, err)
	if features != (Features{Btcd: true}) {
		t.Errorf("got %+v", features)
	}
}
