// Package view is where syncing meets serving: one side publishes views, and the
// other answers each request from one of them.
package view

import (
	"sync"

	"electrod/internal/shortid"
	"electrod/store"
	"electrod/sync/mempool"
)

// View is one chain tip and the mempool that belongs to it.
type View struct {
	Chain *store.Snapshot
	Pool  *mempool.Snapshot
	// Ready is false until the index has caught up, when only headers can be trusted.
	Ready bool

	// These are set in the Feed's copy.
	Serial    Serial
	published *logEntry
}

// Serial numbers views in the order in which they were published.
type Serial uint64

// logEntry is one change, linked to the next. Nothing links back, so the log lasts only as far as the oldest view
// that is still in use.
type logEntry struct {
	scripts []shortid.ScriptID
	next    *logEntry
}

// Release gives up a view from Acquire. It does nothing to nil.
func (v *View) Release() {
	if v != nil {
		v.Chain.Release()
	}
}

// Change is how a view differs from the one before.
type Change struct {
	NewTip  bool
	Scripts []shortid.ScriptID // whose answers may differ; may hold repeats
}

// Feed holds the current view. Its zero value holds none. It is safe for concurrent use.
type Feed struct {
	mu        sync.RWMutex
	current   *View
	listeners []func(Change)
}

// Listen has every later change passed to listener, which must be quick and must not use the Feed.
func (f *Feed) Listen(listener func(Change)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.listeners = append(f.listeners, listener)
}

// Publish makes a copy of v current, and takes over scripts and the caller's hold on its snapshot.
// Publishing nil lets the store close.
func (f *Feed) Publish(v *View, scripts []shortid.ScriptID) {
	f.mu.Lock()
	old := f.current
	f.current = nil
	if v != nil {
		f.current = new(*v)
		f.current.published = &logEntry{scripts: scripts}
		change := Change{NewTip: true, Scripts: scripts}
		if old != nil {
			f.current.Serial = old.Serial + 1
			old.published.next = f.current.published
			change.NewTip = old.Chain.Tip() != v.Chain.Tip()
		}
		for _, listener := range f.listeners {
			listener(change)
		}
	}
	f.mu.Unlock()
	old.Release()
}

// Acquire returns the current view, or nil if there is none yet.
func (f *Feed) Acquire() *View { return f.AcquireWith(func() {}) }

// AcquireWith also runs do at a moment when listeners have heard of exactly the
// changes up to the view returned.
func (f *Feed) AcquireWith(do func()) *View {
	f.mu.RLock()
	defer f.mu.RUnlock()
	do()
	if f.current != nil {
		f.current.Chain.Retain()
	}
	return f.current
}

// AcquireAfter also lists the scripts of every change since an earlier view, which may be nil.
func (f *Feed) AcquireAfter(earlier *View) (current *View, scripts []shortid.ScriptID) {
	current = f.AcquireWith(func() {
		if earlier == nil {
			return
		}
		for entry := earlier.published.next; entry != nil; entry = entry.next {
			scripts = append(scripts, entry.scripts...)
		}
	})
	return current, scripts
}

// IsCurrent reports whether nothing has been published since v.
func (f *Feed) IsCurrent(v *View) bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.current == v
}
