package mempool

import (
	"context"
	"slices"
	"time"

	"electrod/internal/chain"
	"electrod/node"
)

// handoverTime is how long after a move to another node the pool may keep what that node does not list.
const handoverTime = 10 * time.Minute

// handover follows a move to another node. Each node has its own mempool, so the new one's lacking a payment does not
// show that it is gone. The pool keeps such a transaction if the new node would accept it.
type handover struct {
	node    string    // of the last listing
	movedAt time.Time // when that changed

	unlisted map[chain.TxID]bool // in the pool; true once the node has said that it would accept it
	untested []chain.TxID        // parents first
}

func (h *handover) noteListing(node string) {
	if h.node != "" && h.node != node {
		*h = handover{movedAt: time.Now()}
	}
	if !h.isUnderWay() {
		*h = handover{}
	}
	h.node = node
}

func (h *handover) isUnderWay() bool { return time.Since(h.movedAt) < handoverTime }

// hold takes the pool's transactions that a listing lacks, parents first.
func (h *handover) hold(ids []chain.TxID) {
	accepted := h.unlisted
	h.unlisted = make(map[chain.TxID]bool, len(ids))
	h.untested = nil
	for _, id := range ids {
		h.unlisted[id] = accepted[id]
		if !accepted[id] {
			h.untested = append(h.untested, id)
		}
	}
}

// Untested is the number of transactions that TestUnlisted has yet to ask about.
func (m *Mirror) Untested() int { return len(m.handover.untested) }

// TestUnlisted asks the node about some of the transactions that only an earlier node had, and evicts those that it
// would not accept. It relays none of them.
func (m *Mirror) TestUnlisted(ctx context.Context) error {
	const atOnce = 100
	h := &m.handover
	for range min(atOnce, len(h.untested)) {
		id := h.untested[0]
		accepted, err := m.wouldAccept(ctx, id)
		if err != nil {
			return err
		}
		h.untested = h.untested[1:]
		h.unlisted[id] = accepted
		if !accepted {
			m.Withdrawn(id)
		}
	}
	return nil
}

// wouldAccept is false too if the node cannot say.
func (m *Mirror) wouldAccept(ctx context.Context, id chain.TxID) (bool, error) {
	if m.pool.Tx(id) == nil {
		return false, nil
	}
	raws, err := m.appendPackage(nil, id, map[chain.TxID]bool{})
	if err != nil || len(raws) > node.MaxPackage {
		return false, err
	}
	verdicts, err := m.node.TestAccept(ctx, raws)
	if node.Declined(err) {
		return false, nil
	}
	if err != nil || len(verdicts) != len(raws) {
		return false, err
	}
	// One that has reached the node since the listing ends the test of its package. A later listing decides.
	arrived := slices.ContainsFunc(verdicts, node.Verdict.IsAlreadyInMempool)
	allowed := verdicts[len(verdicts)-1].Allowed
	return arrived || (allowed != nil && *allowed), nil
}

// appendPackage appends a transaction after those of its ancestors that the node lacks. It stops at too many.
func (m *Mirror) appendPackage(raws [][]byte, id chain.TxID, seen map[chain.TxID]bool) ([][]byte, error) {
	seen[id] = true
	raw, err := m.db.Get(id)
	if err != nil {
		return nil, err
	}
	tx, err := chain.ParseTx(raw)
	if err != nil {
		return nil, err
	}
	for _, in := range tx.Inputs {
		_, unlisted := m.handover.unlisted[in.TxID]
		if !unlisted || m.pool.Tx(in.TxID) == nil || seen[in.TxID] || len(seen) > node.MaxPackage {
			continue
		}
		raws, err = m.appendPackage(raws, in.TxID, seen)
		if err != nil {
			return nil, err
		}
	}
	return append(raws, raw), nil
}
