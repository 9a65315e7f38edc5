package electrum

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"electrod/internal/shortid"
	"electrod/query"
)

const (
	// retryEvery follows a failure to work out a notification.
	retryEvery = 2 * time.Second
	// giveUpAfter outlasts a node that is only busy. A node that is away takes the server offline sooner.
	giveUpAfter = 10 * time.Minute
)

var errHeldUp = newError(jsonrpc2.CodeInternalError, "the server has been unable to work out a notification for %s",
	giveUpAfter)

// streak is a run of failures. Its zero value has none.
type streak struct{ began time.Time }

// extend takes a failure, or nil for a wait. It gives nil if it is worth trying again, and otherwise the error to
// tell the client.
func (s *streak) extend(err error) error {
	if s.began.IsZero() {
		s.began = time.Now()
	}
	switch {
	case err != nil && !query.IsPassing(err):
		return err
	case time.Since(s.began) > giveUpAfter:
		return cmp.Or[error](err, errHeldUp)
	}
	return nil
}

// postponed is the scripts that have outpoints which are to be tried again.
type postponed struct {
	scripts map[shortid.ScriptID]struct{}
	due     time.Time
	// nodeIsSilent says that a call has timed out, so that until due no other should wait as long.
	nodeIsSilent bool
}

// add has wake called when the scripts are due.
func (p *postponed) add(script shortid.ScriptID, wake func()) {
	if p.scripts == nil {
		p.scripts = map[shortid.ScriptID]struct{}{}
		p.due = time.Now().Add(retryEvery)
		time.AfterFunc(retryEvery, wake)
	}
	p.scripts[script] = struct{}{}
}

func (p *postponed) takeIfDue() []shortid.ScriptID {
	if p.scripts == nil || time.Now().Before(p.due) {
		return nil
	}
	scripts := slices.Collect(maps.Keys(p.scripts))
	*p = postponed{}
	return scripts
}
