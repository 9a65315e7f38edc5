package live

import "errors"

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
	Lag   error // why views that are marked ready are not current, or nil
}

var (
	errNodeBehind  = errors.New("the node is behind the index; wait for it to catch up, or correct node.url")
	errReorganised = errors.New("following a reorganisation of the chain")
	errCatchingUp  = errors.New("applying blocks that the node has")
)

// Health is safe for concurrent use.
func (f *Follower) Health() Health {
	h := f.health.Load()
	if h != nil {
		return *h
	}
	return Health{ZMQ: ZMQUnknown}
}

func (f *Follower) noteHealth() {
	h := Health{Steps: f.Health().Steps + 1, ZMQ: ZMQOff}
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
	switch {
	case f.behind:
		h.Lag = errNodeBehind
	case f.holding:
		h.Lag = errReorganised
	case f.ready && f.blocksToGo > 1:
		h.Lag = errCatchingUp
	}
	f.health.Store(&h)
}
