// Package progress tracks what electrod is busy with, and shows it.
package progress

import (
	"fmt"
	"sync"
	"time"

	"electrod/internal/chain"
)

// Phase is a stage of starting up.
type Phase string

// The phases, in order.
const (
	Connecting Phase = "connecting to the node"
	Copying    Phase = "copying the index"
	Migrating  Phase = "upgrading the index"
	Collecting Phase = "collecting"
	Indexing   Phase = "indexing"
	CatchingUp Phase = "catching up"
	Tweaks     Phase = "indexing silent payments" // only for `electrod index`; a server does it in the background
	Mempool    Phase = "loading the mempool"
	Serving    Phase = "serving"
)

// Work is how far a phase has come.
type Work struct {
	Phase          Phase
	Height, Target chain.Height
	Done, Total    int64
	Unit           string // of Done and Total
}

// Report is Work with what follows from its pace.
type Report struct {
	Work
	Rate float64       // units a second
	Left time.Duration // 0 if unknown
}

// Percent is the share of the phase that is done.
func (w Work) Percent() float64 {
	return min(100, 100*float64(w.Done)/float64(max(w.Total, 1)))
}

// String is the report as wallets are told it.
func (r Report) String() string {
	if r.Total == 0 {
		return string(r.Phase)
	}
	text := fmt.Sprintf("%s, %.0f%% done, at block %d of %d", r.Phase, r.Percent(), r.Height, r.Target)
	if r.Left > 0 {
		text += fmt.Sprintf(", about %s left in this phase", r.Left)
	}
	return text
}

type sample struct {
	at   time.Time
	done int64
}

// paceWindow is how far back the rate looks, at least, once there is that much to look at.
const paceWindow = 2 * time.Minute

// Tracker is safe for concurrent use. Its zero value is in the Connecting phase.
type Tracker struct {
	mu           sync.Mutex
	work         Work
	older, newer sample
}

// Set records the latest state.
func (t *Tracker) Set(w Work) { t.setAt(w, time.Now()) }

func (t *Tracker) setAt(w Work, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	current := sample{now, w.Done}
	if w.Phase != t.work.Phase || w.Unit != t.work.Unit || w.Done < t.work.Done {
		t.older = current
		t.newer = current
	} else if now.Sub(t.newer.at) >= paceWindow {
		t.older = t.newer
		t.newer = current
	}
	t.work = w
}

// Report gives the latest state and its pace.
func (t *Tracker) Report() Report { return t.reportAt(time.Now()) }

func (t *Tracker) reportAt(now time.Time) Report {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := Report{Work: t.work}
	if r.Phase == "" {
		r.Phase = Connecting
	}
	done := r.Done - t.older.done
	elapsed := now.Sub(t.older.at)
	if done > 0 && elapsed > 0 {
		r.Rate = float64(done) / elapsed.Seconds()
		r.Left = time.Duration(float64(max(r.Total-r.Done, 0))/r.Rate+0.5) * time.Second
	}
	return r
}
