package query

import (
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/store"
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
}

// Acquire pins the current view.
func (s *Service) Acquire(meter Meter) View { return View{s, s.feed.Acquire(), meter} }

// AcquireWith also runs do at a moment when OnChange's listeners have heard of exactly the changes up to the view.
func (s *Service) AcquireWith(meter Meter, do func()) View {
	return View{s, s.feed.AcquireWith(do), meter}
}

// AcquireUnmetered is for work that bounds itself.
func (s *Service) AcquireUnmetered() View { return s.Acquire(noMeter{}) }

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
	pinned, changed := v.service.feed.AcquireAfter(v.pinned)
	v.Release()
	return View{v.service, pinned, v.meter}, changed
}

// IsCurrent reports whether nothing has changed since the view was acquired.
func (v View) IsCurrent() bool { return v.service.feed.IsCurrent(v.pinned) }

// HasHeaders reports whether the index is open. Headers and fees can then be asked for, however far behind it is.
func (v View) HasHeaders() bool { return v.pinned != nil }

// NeedHeaders fails unless the view HasHeaders.
func (v View) NeedHeaders() error {
	if !v.HasHeaders() {
		return v.notReady()
	}
	return nil
}

// NeedIndex fails unless the index has caught up. Anything can then be asked for.
func (v View) NeedIndex() error {
	if v.pinned == nil || !v.pinned.Ready {
		return v.notReady()
	}
	return nil
}

func (v View) notReady() error {
	return newError(NotReady, "electrod is not ready: %s", v.service.progress.Report())
}

// Tip is a view's last block.
type Tip = store.Tip

// Tip gives the view's last block.
func (v View) Tip() Tip { return v.pinned.Chain.Tip() }

// BlockID is a block's height and hash.
type BlockID struct {
	Height chain.Height
	Hash   chain.BlockHash
}

// TipID identifies the view's last block.
func (v View) TipID() BlockID { return BlockID{v.Tip().Height, v.Tip().Hash} }

// HasBlock reports whether a block is in the view's chain.
func (v View) HasBlock(block BlockID) (bool, error) {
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

// scan counts the rows of a read that has no bound, and yields now and then.
type scan struct {
	view View
	rows uint
}

func (s *scan) step() error {
	const rowsPerYield = 256
	s.rows++
	if s.rows%rowsPerYield != 0 {
		return nil
	}
	return s.view.Yield()
}
