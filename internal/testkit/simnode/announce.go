package simnode

import "electrod/internal/chain"

// Label is the kind of a message on ZMQ's sequence topic.
type Label byte

// The labels, as Bitcoin Core sends them.
const (
	BlockConnected Label = 'C'
	TxAdded        Label = 'A'
	TxRemoved      Label = 'R'
)

// Announcement is a message on ZMQ's sequence topic.
type Announcement struct {
	Label    Label
	TxID     chain.TxID
	Sequence uint64 // of the mempool
}
