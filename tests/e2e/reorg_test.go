package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// branch mines count blocks on base. The first holds txs, and each later one passes a coin on to a new owner.
func branch(
	base []*wire.MsgBlock, count int, firstOwner chaingen.Owner, coin []chaingen.Coin, txs ...*wire.MsgTx,
) []*wire.MsgBlock {
	for owner := range chaingen.Owner(count) {
		base = extend(base, uint32(firstOwner), txs...)
		txs = []*wire.MsgTx{pay(coin, firstOwner+owner, 1000)}
		coin = []chaingen.Coin{chaingen.CoinOf(txs[0], 0, firstOwner+owner)}
	}
	return base
}

// With 100 undo records, these depths end inside them, one block beyond, and deep in bulk-built rows.
func TestReorgsOfAnyDepth(t *testing.T) {
	for _, depth := range []int{1, 101, 1000} {
		for _, stopped := range []bool{false, true} {
			t.Run(fmt.Sprintf("depth %d, stopped=%v", depth, stopped), func(t *testing.T) {
				if depth > 1 {
					skipIfShort(t, slow)
				}
				t.Parallel()
				base := smallChain()
				moved := pay(coinbaseCoin(t, base, 20), 5000, 1000)
				other := pay(coinbaseCoin(t, base, 21), 5000, 1000)
				dropped := pay(coinbaseCoin(t, base, 22), 5000, 1000)
				old := branch(base, depth, 10_000, coinbaseCoin(t, base, 23), moved, other, dropped)
				replacement := branch(base, depth+1, 20_000, coinbaseCoin(t, base, 23), other, moved)

				node := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true, REST: !stopped}, old)
				s := serve(t, &node.RPC)
				before := rigtest.Model(t, old)
				l := s.subscribe(scriptOf(5000))
				check(t, s.dial().Compare(before))
				position := func(c *rig.Client) int {
					var proof struct{ Pos int }
					var raw string
					check(t, c.Call(&proof, "blockchain.transaction.get_merkle", moved.TxHash().String(), len(base)))
					check(t, c.Call(&raw, "blockchain.transaction.get", moved.TxHash().String()))
					if raw != hexOfWire(moved) {
						t.Error("wrong bytes")
					}
					return proof.Pos
				}
				if position(l.Client) != 1 {
					t.Error("the wrong position before")
				}
				if stopped {
					s.stop()
				}
				rigtest.Submit(t, &node.RPC, replacement[len(base):]...)
				after := truth(t, &node.RPC, replacement)
				if depth == 1 && len(after.Mempool) != 1 {
					t.Fatal("the node did not take back the dropped payment")
				}
				if stopped {
					s.serve()
				} else {
					l.expect(tipNotice(after), statusNotice(after, scriptOf(5000)))
				}
				check(t, s.dial().Compare(after, before.Scripts()...))
				if position(s.dial()) != 2 {
					t.Error("the wrong position after")
				}
				s.verifies()
			})
		}
	}
}

func TestAnInvalidatedBlockIsRolledBack(t *testing.T) {
	t.Parallel()
	base := smallChain()
	blocks := branch(base, 3, 10_000, coinbaseCoin(t, base, 23), pay(coinbaseCoin(t, base, 20), 5000, 1000))
	node := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, blocks)
	s := serve(t, &node.RPC, "--index.undo-blocks", "1")
	scripts := rigtest.Model(t, blocks).Scripts()
	for _, command := range []string{"invalidateblock", "reconsiderblock"} {
		check(t, node.Call(t.Context(), nil, command, blocks[len(base)].BlockHash().String()))
		s.reach(truth(t, &node.RPC, blocks), scripts...)
	}
	if !strings.Contains(s.Log(), "the chain has reorganised") {
		t.Error("the log does not mention it")
	}
}

func TestAReplacedTransactionStaysFetchable(t *testing.T) {
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, blocks)
	first := pay(coinbaseCoin(t, blocks, 20), 5000, 1000)
	second := pay(coinbaseCoin(t, blocks, 20), 5001, 9000)
	check(t, node.Send(t.Context(), first))
	s := serve(t, &node.RPC)
	l := s.subscribe(scriptOf(5000))
	check(t, node.Send(t.Context(), second))
	l.expect(statusNotice(rigtest.Model(t, blocks, second), scriptOf(5000)))
	var raw string
	check(t, l.Call(&raw, "blockchain.transaction.get", first.TxHash().String()))
	if raw != hexOfWire(first) {
		t.Errorf("got %s", raw)
	}
}
