package electrum

import (
	"context"
	"encoding/hex"
	"math"
	"slices"
	"sync"
	"time"

	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/internal/panics"
	"electrod/internal/silent"
	"electrod/internal/wait"
	"electrod/query"
	"electrod/query/scan"
)

const (
	// replyLead is how long after the reply the first notification waits. Sparrow drops those that come before the
	// thread that asked has stored the reply.
	replyLead = 500 * time.Millisecond
	// progressEvery is how often a scan that finds nothing says how far it is.
	progressEvery = 5 * time.Second
	// pageSize is the most payments in one notification.
	pageSize = 100
	// awaitViewFor is how long a scan waits for a later view, before it looks again at what it lacks.
	awaitViewFor = 200 * time.Millisecond
)

// scanSubscription is the reply, which every notification repeats. Sparrow allows no other members.
type scanSubscription struct {
	Address string         `json:"address"`
	Labels  []silent.Label `json:"labels"`
	Start   chain.Height   `json:"start_height"`
}

// scanReport is a step's result.
type scanReport struct {
	found    []scan.Payment
	progress float64 // 1 only in the last
	err      error   // ends the scan
}

// scanner is one subscription. A goroutine of its own scans the past. Once that has caught up, the connection's worker
// scans what is new, so that a payment is told before the statuses that it changes.
type scanner struct {
	subscription scanSubscription
	wallet       *silent.Wallet
	live         bool // it goes on after the past

	scan     *scan.Scan
	failures streak // of whichever goroutine is scanning
	reports  chan scanReport
	cancel   context.CancelFunc
	running  sync.WaitGroup

	// The worker's own.
	notBefore time.Time // zero until the reply has been written
	caughtUp  bool
	due       bool // a view has come that is yet to be scanned
}

func (s *scanner) start(session *Session) {
	s.reports = make(chan scanReport, 1)
	ctx, cancel := context.WithCancel(session.conn.Context())
	s.cancel = cancel
	who := session.who
	s.running.Go(func() { s.scanPast(ctx, session.Query, who, session.conn) })
	session.conn.WatchViews()
}

// stop returns once the scan key is gone.
func (s *scanner) stop() {
	s.cancel()
	s.running.Wait()
	s.wallet.Wipe()
}

// scanPast waits for a client that is slow to take its reports.
func (s *scanner) scanPast(ctx context.Context, queries *query.Service, who caller.Caller, conn Conn) {
	reported := time.Now()
	for ctx.Err() == nil {
		view := queries.AcquireUnmetered(who) // one for each step, so that a scan of hours holds on to no old state
		report, pause := s.step(ctx, view)
		view.Release()
		ended := report.progress == 1 || report.err != nil
		pause = max(pause, conn.ChargeBackground(s.scan.TakeWork()))
		if ended || len(report.found) > 0 || time.Since(reported) >= progressEvery {
			reported = time.Now()
			select {
			case s.reports <- report:
				conn.Wake()
			case <-ctx.Done():
			}
		}
		if ended {
			return
		}
		if pause > 0 {
			_ = wait.Sleep(ctx, pause) // the loop looks at ctx
		}
	}
}

// step says how long to pause if it could not go on.
func (s *scanner) step(ctx context.Context, view query.View) (report scanReport, pause time.Duration) {
	defer panics.Recover(&report.err)
	found, state, err := s.scan.Step(ctx, view)
	const nearlyDone = 0.999
	report = scanReport{found: found, progress: math.Floor(nearlyDone*s.scan.Progress(view)*1000) / 1000}
	switch {
	case err != nil:
		report.err = s.failures.extend(err)
		return report, retryEvery
	case state == scan.Waiting:
		report.err = s.failures.extend(nil)
		return report, awaitViewFor
	case state == scan.CaughtUp:
		report.progress = 1
	}
	s.failures = streak{}
	return report, 0
}

// notifyScanner writes what a scanner has found.
func (r *Responder) notifyScanner(s *scanner, newView bool) error {
	s.due = s.due || newView
	if s.notBefore.IsZero() {
		r.postpone(s, replyLead)
	}
	if time.Now().Before(s.notBefore) {
		return nil
	}
	select {
	case report := <-s.reports:
		if report.err != nil {
			return report.err
		}
		r.writeReport(s, report)
		s.caughtUp = report.progress == 1
		s.due = true
		r.conn.Wake() // for the next, or for a view that is later than this one
		return nil
	default:
	}
	if s.caughtUp && s.live && s.due {
		return r.scanNew(s)
	}
	return nil
}

func (r *Responder) postpone(s *scanner, by time.Duration) {
	s.notBefore = time.Now().Add(by)
	time.AfterFunc(by, r.conn.Wake)
}

// scanNew keeps the other notifications waiting for the node no longer than retryEvery.
func (r *Responder) scanNew(s *scanner) error {
	for s.due {
		if err := r.view.Yield(); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(r.ctx, retryEvery)
		report, pause := s.step(ctx, r.view)
		cancel()
		if report.err != nil {
			return report.err
		}
		if pause > 0 {
			r.postpone(s, pause)
			return nil
		}
		if len(report.found) > 0 {
			r.writeReport(s, scanReport{found: report.found, progress: 1})
		}
		s.due = report.progress < 1
	}
	return nil
}

func (r *Responder) writeReport(s *scanner, report scanReport) {
	if len(report.found) == 0 {
		r.writePage(s, report.progress, nil)
	}
	for page := range slices.Chunk(report.found, pageSize) {
		r.writePage(s, report.progress, page)
	}
}

func (r *Responder) writePage(s *scanner, progress float64, page []scan.Payment) {
	type entry struct {
		Height chain.Height `json:"height"`
		TxID   chain.TxID   `json:"tx_hash"`
		Tweak  string       `json:"tweak_key"`
	}
	history := make([]entry, len(page))
	for i, payment := range page {
		history[i] = entry{payment.Height, payment.TxID, hex.EncodeToString(payment.Tweak[:])}
	}
	r.out.notification("blockchain.silentpayments.subscribe")
	_ = r.out.json(map[string]any{"subscription": s.subscription, "progress": progress, "history": history}) // all encode
	r.out.raw("}\n")
	r.out.seal()
}
