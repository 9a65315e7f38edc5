// Package caller says who is asking, and so what they may have. A Caller is always passed as an argument.
package caller

import "sync/atomic"

// Caller is whoever a request is answered for. Its zero value is a stranger.
type Caller struct {
	// Name is what its share of the node goes by. The connections of one stranger have the same.
	Name    string
	Trusted bool
	Purpose Purpose

	downloadsLeft *atomic.Int64 // nil for no limit
}

// Purpose says how much a caller is like a wallet, which decides what is saved on disk for a trusted one.
type Purpose int

// The purposes, in rising order.
const (
	LookingUp  Purpose = iota // asks once about somebody's wallet, which must leave no trace
	Browsing                  // asks for single transactions and blocks
	Polling                   // reads the histories of scripts, as wallets that never subscribe do
	Subscribed                // has subscribed to a script or an outpoint
)

// Indexer is electrod itself, at work on the index.
var Indexer = Caller{Name: "the index", Trusted: true}

// WithDownloadLimit bounds the pruned blocks that the result and its copies may have downloaded.
func (c Caller) WithDownloadLimit(blocks int64) Caller {
	c.downloadsLeft = new(atomic.Int64)
	c.downloadsLeft.Store(blocks)
	return c
}

// TakeDownload counts one pruned block, and reports whether it is within the limit.
func (c Caller) TakeDownload() bool { return c.downloadsLeft == nil || c.downloadsLeft.Add(-1) >= 0 }
