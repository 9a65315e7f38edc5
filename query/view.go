package query

import (
	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/store"
	"electrod/store/mempooldb"
	"electrod/sync/mempool"
	"electrod/sync/view"
)

// Meter holds one client's work to the server's limits.
type Meter interface {
	// Yield is called between pieces of work. It may pause the work to let others run, or end it with an error.
	Yield() error
	// YieldToDisk is Yield before work that will mostly wait for the disk, and so needs no core.
	YieldToDisk() error
	// BeforeWait says that the work is about to wait for the node.
	BeforeWait()
	// Reserve asks for so much more memory, before it is used. It may wait, and fails with package size's errors.
	Reserve(size.Bytes) error
	// Release undoes Reserve before the request has ended.
	Release(size.Bytes)
}

// View answers from one chain tip and the mempool that belongs to it. It never changes, so it is as safe for
// concurrent use as its Meter. Check NeedHeaders or NeedIndex before asking anything, and Release it afterwards.
type View struct {
	service *Service
	pinned  *view.View // nil until the index is open
	meter   Meter
	who     caller.Caller
	stale   *Stale // as it was acquired
	job     *Job   // nil for a lone question
}

// Acquire pins the current view for a caller.
func (s *Service) Acquire(who caller.Caller, meter Meter) View {
	return s.AcquireWith(who, meter, func() {})
}

// AcquireWith also runs do at a moment when OnChange's listeners have heard of exactly the changes up to the view.
func (s *Service) AcquireWith(who caller.Caller, meter Meter, do func()) View {
	stale := s.stale() // first, so that the view is at least as new as the verdict
	return View{service: s, pinned: s.feed.AcquireWith(do), meter: meter, who: who, stale: stale}
}

// AcquireUnmetered is for work that bounds itself.
func (s *Service) AcquireUnmetered(who caller.Caller) View { return s.Acquire(who, noMeter{}) }

type noMeter struct{}

func (noMeter) Yield() error             { return nil }
func (noMeter) YieldToDisk() error       { return nil }
func (noMeter) BeforeWait()              {}
func (noMeter) Reserve(size.Bytes) error { return nil }
func (noMeter) Release(size.Bytes)       {}

// Meter is the one that the view was acquired with.
func (v View) Meter() Meter { return v.meter }

// Release gives up the view.
func (v View) Release() { v.pinned.Release() }

// Advance gives up the view for the current one, and lists the scripts whose answers may differ between the two.
func (v View) Advance() (current View, changed []shortid.ScriptID) {
	current = v
	if v.stale != nil { // a request that has begun with a current view is finished
		current.stale = v.service.stale()
	}
	current.pinned, changed = v.service.feed.AcquireAfter(v.pinned)
	v.Release()
	return current, changed
}

// For gives the same view for another purpose of its caller's. Only one of the two is to be released.
func (v View) For(purpose caller.Purpose) View {
	v.who.Purpose = purpose
	return v
}

// NoteSubscription has a script's transactions saved from pruning, if the caller is trusted.
func (v View) NoteSubscription(script shortid.ScriptID) {
	if v.who.Trusted && v.service.onSubscribe != nil {
		v.service.onSubscribe(script)
	}
}

// IsLatest reports whether nothing has changed since the view was acquired.
func (v View) IsLatest() bool { return v.service.feed.IsCurrent(v.pinned) }

// Tip is a view's last block.
type Tip = store.Tip

// Tip gives the view's last block.
func (v View) Tip() Tip { return v.pinned.Chain.Tip() }

// TipID identifies the view's last block.
func (v View) TipID() chain.BlockID { return chain.BlockID{Height: v.Tip().Height, Hash: v.Tip().Hash} }

// HasBlock reports whether a block is in the view's chain.
func (v View) HasBlock(block chain.BlockID) (bool, error) {
	if block.Height >= v.Tip().Height {
		return block == v.TipID(), nil
	}
	hash, err := v.BlockHash(block.Height)
	return hash == block.Hash, err
}

// Serial tells views apart.
type Serial = view.Serial

// Serial is higher for a later view.
func (v View) Serial() Serial { return v.pinned.Serial }

// ScriptID gives the name by which the index knows a script. It is the same in every view.
func (v View) ScriptID(hash chain.ScriptHash) shortid.ScriptID {
	return v.pinned.Chain.Key().Script(hash)
}

// RowCounter counts the rows of a read that has no bound, and yields now and then.
type RowCounter struct {
	view View
	rows uint
}

// CountRows starts from none.
func (v View) CountRows() RowCounter { return RowCounter{view: v} }

// Step counts one.
func (c *RowCounter) Step() error {
	const rowsPerYield = 256
	c.rows++
	if c.rows%rowsPerYield != 0 {
		return nil
	}
	return c.view.Yield()
}

// Chain is the view's snapshot of the index, for the packages under this one.
func (v View) Chain() *store.Snapshot { return v.pinned.Chain }

// Pool is the view's mempool, likewise.
func (v View) Pool() *mempool.Snapshot { return v.pinned.Pool }

// MempoolDB has the bytes of the mempool's transactions.
func (v View) MempoolDB() *mempooldb.DB { return v.service.live.Load().mempoolDB }

// WithoutDownloads gives the same view, for which no pruned block is downloaded.
func (v View) WithoutDownloads() View {
	v.who = v.who.WithDownloadLimit(0)
	return v
}
