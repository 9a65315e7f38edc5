package mempool

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/node"
	"electrod/store"
	"electrod/store/mempooldb"
)

// grace is how long a transaction's bytes outlast its place in the mempool.
const grace = 5 * time.Minute

// Node fetches and tests mempool transactions.
type Node interface {
	MempoolTxs(ctx context.Context, ids []chain.TxID, use func(*chain.Tx) error) error
	TestAccept(ctx context.Context, raws [][]byte) ([]node.Verdict, error)
}

// Mirror follows the node's mempool as it applies to the index's tip. It belongs to one goroutine.
//
// A txid goes from wanted, to the pool or (while an input is unknown) to the
// orphans, and at last to departed.
type Mirror struct {
	pool *pool
	node Node
	db   *mempooldb.DB

	wanted map[chain.TxID]struct{}
	stack  []chain.TxID // the latest announcement is fetched first; may hold txids no longer wanted

	batchLength int         // how many to ask for at once
	ahead       []*chain.Tx // the next batch, already downloaded; may hold transactions no longer wanted

	orphans map[chain.TxID]*orphan
	waiting map[chain.TxID][]*orphan // by each parent that they lack; may hold some that are no longer orphans

	unsure bool

	handover handover

	unrestored bool         // the database holds an earlier run's transactions
	lastBlock  *chain.Block // that was connected while unrestored

	departed   map[chain.TxID]time.Time
	departures []chain.TxID // oldest first
}

// NewMirror starts empty. If db has inherited transactions, it stays so until Restore.
func NewMirror(key *shortid.Key, n Node, db *mempooldb.DB) *Mirror {
	return &Mirror{
		pool:        newPool(key),
		node:        n,
		db:          db,
		wanted:      map[chain.TxID]struct{}{},
		batchLength: longestBatch,
		orphans:     map[chain.TxID]*orphan{},
		waiting:     map[chain.TxID][]*orphan{},
		unrestored:  db.Inherited() > 0,
		departed:    map[chain.TxID]time.Time{},
	}
}

// Snapshot also returns the scripts touched since the last one.
func (m *Mirror) Snapshot() (*Snapshot, []shortid.ScriptID) { return m.pool.snapshot() }

// Len is the number of transactions in the pool.
func (m *Mirror) Len() int { return m.pool.Len() }

// Wanted is the number of transactions still to fetch.
func (m *Mirror) Wanted() int { return len(m.wanted) }

// Announced notes that the node has taken a transaction.
func (m *Mirror) Announced(id chain.TxID) {
	if m.unrestored { // a whole listing is still to come
		return
	}
	if m.orphans[id] == nil && m.pool.Tx(id) == nil {
		m.wanted[id] = struct{}{}
		m.stack = append(m.stack, id)
	}
}

// Withdrawn notes that the node has dropped a transaction without mining it.
func (m *Mirror) Withdrawn(id chain.TxID) {
	m.forget(id)
	m.evict(m.pool.Tx(id))
}

// evict takes tx, which may be nil, and its descendants out of the pool.
func (m *Mirror) evict(tx *Tx) {
	evicted := m.pool.evict(tx, nil)
	m.depart(evicted...)
}

func (m *Mirror) forget(id chain.TxID) {
	delete(m.wanted, id)
	delete(m.orphans, id)
}

func (m *Mirror) depart(ids ...chain.TxID) {
	for _, id := range ids {
		m.departed[id] = time.Now()
		m.departures = append(m.departures, id)
	}
}

// Unsure reports whether only a listing can say which of two rivals the node has.
// Fetching them again would not: a node with a txindex also returns what was once
// in a block, even a stale one.
func (m *Mirror) Unsure() bool { return m.unsure }

// Reconcile makes the mirror agree with a listing taken at the index's tip, and
// reports whether it differed.
func (m *Mirror) Reconcile(list node.Listing) (differed bool) {
	before := len(m.wanted)
	m.unsure = false
	m.handover.noteListing(list.Node)
	for _, id := range slices.Backward(list.TxIDs) { // the node lists parents first
		if _, known := m.wanted[id]; !known {
			m.Announced(id)
		}
	}
	differed = len(m.wanted) > before
	if list.Partial {
		return differed
	}
	order := func(a, b chain.TxID) int { return bytes.Compare(a[:], b[:]) }
	slices.SortFunc(list.TxIDs, order)
	var gone []chain.TxID
	check := func(id chain.TxID) {
		_, listed := slices.BinarySearchFunc(list.TxIDs, id, order)
		if !listed {
			gone = append(gone, id)
		}
	}
	for tx := range m.pool.After(0) {
		check(tx.ID)
	}
	if m.handover.isUnderWay() {
		m.handover.hold(gone)
		gone = nil
	}
	differed = differed || len(gone) > 0
	for id := range m.orphans {
		check(id)
	}
	for id := range m.wanted {
		check(id)
	}
	for _, id := range gone {
		m.Withdrawn(id)
	}
	return differed
}

// expire deletes the bytes of transactions whose grace is over.
func (m *Mirror) expire(now time.Time) error {
	for len(m.departures) > 0 {
		id := m.departures[0]
		if at, ok := m.departed[id]; ok { // or else it came back
			if now.Sub(at) < grace {
				break
			}
			if err := m.db.Delete(id); err != nil {
				return err
			}
			delete(m.departed, id)
		}
		m.departures = m.departures[1:]
	}
	return nil
}

// Connected takes out what a new tip block confirms, and what conflicts with it.
func (m *Mirror) Connected(block *chain.Block) {
	if m.unrestored {
		m.lastBlock = block
	}
	var confirmed []*Tx
	for i := range block.Txs {
		mined := &block.Txs[i]
		m.forget(mined.ID)
		tx := m.pool.Tx(mined.ID)
		if tx != nil {
			m.pool.unlink(tx)
			m.depart(tx.ID)
			confirmed = append(confirmed, tx)
		} else if m.pool.Len() > 0 {
			for _, in := range mined.Inputs {
				coin := m.pool.key.Coin(in)
				m.evict(m.pool.Spender(coin))
			}
		}
	}
	m.pool.confirmOutputs(confirmed)
	m.refetchOrphans()
}

// Disconnected takes out what spends the coins of a block that was rolled back. A listing must follow.
func (m *Mirror) Disconnected(effect *store.Effect) {
	for _, coin := range effect.Created {
		m.evict(m.pool.Spender(coin.ID))
	}
	m.refetchOrphans()
}

// refetchOrphans gives every orphan another chance, now that the coins have changed.
func (m *Mirror) refetchOrphans() {
	ids := slices.Collect(maps.Keys(m.orphans))
	m.orphans = map[chain.TxID]*orphan{}
	m.waiting = map[chain.TxID][]*orphan{}
	for _, id := range ids {
		m.Announced(id)
	}
}
