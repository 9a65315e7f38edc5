// Package simnode is a stand-in for bitcoind, for what a real one cannot do in a
// test: hold a chain that breaks today's rules, or go through thousands of
// reorgs in seconds. It checks only that coins exist.
package simnode

import (
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/rig"
)

// Node is safe for concurrent use.
type Node struct {
	rig.RPC
	server *httptest.Server

	mu       sync.Mutex
	blocks   map[chainhash.Hash]*block
	best     []*block
	pool     []*wire.MsgTx // parents first
	inPool   map[chainhash.Hash]*wire.MsgTx
	sequence uint64
	announce func(Announcement)
}

type block struct {
	*wire.MsgBlock
	hash   chainhash.Hash
	height int
}

// Start serves a chain, given from genesis, and writes a cookie in dir.
func Start(dir string, network *chain.Network, blocks []*wire.MsgBlock) (*Node, error) {
	n := &Node{blocks: map[chainhash.Hash]*block{}, sequence: 1, announce: func(Announcement) {}}
	for height, b := range blocks {
		n.best = append(n.best, &block{b, b.BlockHash(), height})
		n.blocks[n.best[height].hash] = n.best[height]
	}
	n.server = httptest.NewServer(n)
	n.Network = network
	n.Addr = n.server.Listener.Addr().String()
	n.CookieFile = filepath.Join(dir, "simnode.cookie")
	return n, os.WriteFile(n.CookieFile, []byte("sim:node"), 0o600)
}

// Close stops serving.
func (n *Node) Close() { n.server.Close() }

// Announce has what ZMQ would publish passed to listener, under the node's lock.
func (n *Node) Announce(listener func(Announcement)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.announce = listener
}

// Evict drops a transaction and its descendants from the mempool.
func (n *Node) Evict(id chainhash.Hash) {
	n.mu.Lock()
	defer n.mu.Unlock()
	others := slices.DeleteFunc(slices.Clone(n.pool), func(tx *wire.MsgTx) bool { return tx.TxHash() == id })
	n.setPool(others, nil)
}

// Flood adds transactions, parents first, to the mempool at once.
func (n *Node) Flood(txs []*wire.MsgTx) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.setPool(slices.Concat(n.pool, txs), nil)
}

func (n *Node) submit(b *wire.MsgBlock) error {
	parent := n.blocks[b.Header.PrevBlock]
	if parent == nil {
		return errors.New("prev-blk-not-found")
	}
	tip := &block{b, b.BlockHash(), parent.height + 1}
	n.blocks[tip.hash] = tip
	if tip.height < len(n.best) {
		return nil
	}
	old := n.best
	mined := map[chainhash.Hash]bool{}
	n.best = append(slices.Clone(old), tip)
	at := tip
	for at.height >= len(old) || old[at.height] != at { // back to the fork
		n.best[at.height] = at
		for _, tx := range at.Transactions {
			mined[tx.TxHash()] = true
		}
		at = n.blocks[at.Header.PrevBlock]
	}
	var returned []*wire.MsgTx
	for _, stale := range old[at.height+1:] {
		returned = append(returned, stale.Transactions[1:]...)
	}
	n.setPool(append(returned, n.pool...), mined)
	n.announce(Announcement{Label: BlockConnected})
	return nil
}

// accept replaces whatever conflicts with tx.
func (n *Node) accept(tx *wire.MsgTx) error {
	spends := map[wire.OutPoint]bool{}
	for _, in := range tx.TxIn {
		spends[in.PreviousOutPoint] = true
	}
	others := slices.DeleteFunc(slices.Clone(n.pool), func(other *wire.MsgTx) bool {
		return slices.ContainsFunc(other.TxIn, func(in *wire.TxIn) bool { return spends[in.PreviousOutPoint] })
	})
	if n.inPool[tx.TxHash()] != nil {
		return nil
	}
	candidates := slices.Concat(others, []*wire.MsgTx{tx})
	if !slices.Contains(n.spendable(candidates), tx) {
		return errors.New("bad-txns-inputs-missingorspent")
	}
	n.setPool(candidates, nil)
	return nil
}

// spendable keeps the candidates whose inputs exist, taking them in order.
func (n *Node) spendable(candidates []*wire.MsgTx) (kept []*wire.MsgTx) {
	if len(candidates) == 0 {
		return nil
	}
	coins := map[wire.OutPoint]bool{}
	apply := func(tx *wire.MsgTx) {
		for _, in := range tx.TxIn {
			delete(coins, in.PreviousOutPoint)
		}
		id := tx.TxHash()
		for i := range tx.TxOut {
			coins[wire.OutPoint{Hash: id, Index: uint32(i)}] = true
		}
	}
	for _, b := range n.best {
		for _, tx := range b.Transactions {
			apply(tx)
		}
	}
	for _, tx := range candidates {
		if !slices.ContainsFunc(tx.TxIn, func(in *wire.TxIn) bool { return !coins[in.PreviousOutPoint] }) {
			apply(tx)
			kept = append(kept, tx)
		}
	}
	return kept
}

// setPool announces removals before additions, and says nothing of what was mined, as Core does.
func (n *Node) setPool(candidates []*wire.MsgTx, mined map[chainhash.Hash]bool) {
	oldPool := n.pool
	wasIn := n.inPool
	n.pool = n.spendable(candidates)
	n.inPool = map[chainhash.Hash]*wire.MsgTx{}
	for _, tx := range n.pool {
		n.inPool[tx.TxHash()] = tx
	}
	tell := func(label Label, txs []*wire.MsgTx, unless map[chainhash.Hash]*wire.MsgTx) {
		for _, tx := range txs {
			id := tx.TxHash()
			if unless[id] != nil {
				continue
			}
			if !mined[id] {
				n.announce(Announcement{label, chain.TxID(id), n.sequence})
			}
			n.sequence++
		}
	}
	tell(TxRemoved, oldPool, n.inPool)
	tell(TxAdded, n.pool, wasIn)
}
