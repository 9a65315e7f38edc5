package live

import (
	"time"

	"electrod/internal/chain"
)

// ZMQState says how changes reach the follower.
type ZMQState string

// The states.
const (
	ZMQUnknown    ZMQState = "not looked for yet"
	ZMQOff        ZMQState = "not offered, so the node is polled"
	ZMQBlocksOnly ZMQState = "blocks only, so the mempool is polled"
	ZMQNoRemovals ZMQState = "blocks and new transactions only, so the mempool is also polled"
	ZMQQuiet      ZMQState = "subscribed, with nothing announced yet"
	ZMQWorking    ZMQState = "working"
	ZMQSilent     ZMQState = "silent, so the node is polled"
)

// SilentZMQWarning gives the cause and the cure of ZMQSilent.
const SilentZMQWarning = "the node's ZMQ is silent, so the node is polled; " +
	"check that its zmqpubsequence address can be reached from here, or set node.zmq"

// Health is the follower as of its last step.
type Health struct {
	Steps int64
	ZMQ   ZMQState

	Ready bool // it has caught up once
	// Shared is the last block of the current view that the node's chain has too, as far as is known.
	Shared chain.Height
	// MatchedAt is when the view last had the chain and the mempool of a node with peers. It is zero if it never had.
	MatchedAt  time.Time
	Peerless   bool // the node was, when the view last matched it
	NodeBehind bool // the node's tip is below the index's
}

// Health is safe for concurrent use.
func (f *Follower) Health() Health {
	h := f.health.Load()
	if h != nil {
		return *h
	}
	return Health{ZMQ: ZMQUnknown}
}

func (f *Follower) noteHealth() {
	h := Health{
		Steps: f.Health().Steps + 1, ZMQ: ZMQOff,
		Ready: f.ready, Shared: f.shared, MatchedAt: f.matchedAt, Peerless: f.peerless, NodeBehind: f.nodeBehind,
	}
	switch {
	case !f.pending.known:
		h.ZMQ = ZMQUnknown
	case f.lister.warned:
		h.ZMQ = ZMQSilent
	case f.pending.complete && f.pending.heard.IsZero():
		h.ZMQ = ZMQQuiet
	case f.pending.complete:
		h.ZMQ = ZMQWorking
	case f.pending.announcesTxs:
		h.ZMQ = ZMQNoRemovals
	case f.pending.announcesBlocks:
		h.ZMQ = ZMQBlocksOnly
	}
	f.health.Store(&h)
}
