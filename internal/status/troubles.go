package status

import (
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
)

// Severity says how much a Finding matters.
type Severity int

// The severities.
const (
	Fine    Severity = iota
	Advice           // all works, and could be faster; only doctor says so
	Warning          // somebody should act, though answers do not suffer yet
	Failure          // answers suffer, so electrod is not ready
)

// Finding is the outcome of one check. Unless it is Fine, its text gives the cause and the cure.
type Finding struct {
	Subject  Subject
	Severity Severity
	Text     string
	// Paste is lines that cure it and are safe to use as they stand, and PasteWhere introduces them.
	Paste      []string
	PasteWhere string
}

// Printable keeps text to one line that a terminal only shows, since part of it may be the node's.
func Printable(text string) string {
	spaceOut := func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}
	return strings.Map(spaceOut, text)
}

// Troubles holds what somebody must mend, one finding for each subject. Whatever is reported here reaches the log,
// `electrod status`, the dashboard, the metrics and, if it is a Failure, /readyz. It is safe for concurrent use.
type Troubles struct {
	log *slog.Logger

	mu       sync.Mutex
	current  []Finding // in the order in which their subjects first came up
	warnedAt map[Subject]time.Time
}

// warnEvery keeps a warning that comes and goes, as swapping does, from filling the log.
const warnEvery = time.Hour

// NewTroubles starts with none.
func NewTroubles(log *slog.Logger) *Troubles {
	return &Troubles{log: log, warnedAt: map[Subject]time.Time{}}
}

// Report replaces what is known of each finding's subject. Only a change of severity is logged.
func (t *Troubles) Report(findings ...Finding) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range findings {
		before := t.replaceLocked(f)
		if f.Severity != before {
			t.logLocked(f, before)
		}
	}
}

func (t *Troubles) replaceLocked(f Finding) (before Severity) {
	i := slices.IndexFunc(t.current, func(known Finding) bool { return known.Subject == f.Subject })
	if i < 0 {
		t.current = append(t.current, f)
		return Fine
	}
	before = t.current[i].Severity
	t.current[i] = f
	return before
}

func (t *Troubles) logLocked(f Finding, before Severity) {
	if before == Failure {
		t.log.Info("a fault is mended", "subject", f.Subject)
	}
	switch {
	case f.Severity == Failure:
		t.log.Error(f.Text, "subject", f.Subject)
	case f.Severity == Warning && time.Since(t.warnedAt[f.Subject]) >= warnEvery:
		t.warnedAt[f.Subject] = time.Now()
		t.log.Warn(f.Text, "subject", f.Subject)
	}
}

// Texts lists the findings of one severity. It is never nil.
func (t *Troubles) Texts(severity Severity) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	texts := []string{}
	for _, f := range t.current {
		if f.Severity == severity {
			texts = append(texts, f.Text)
		}
	}
	return texts
}
