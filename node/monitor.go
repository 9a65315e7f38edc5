package node

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"electrod/internal/wait"
)

// Monitor waits out a node's faults, and logs each kind once for as long as the
// trouble lasts. It is safe for concurrent use.
type Monitor struct {
	log *slog.Logger

	mu       sync.Mutex
	problem  error
	lastSeen time.Time
	logged   map[Fault]bool
}

// calm is how long no fault must show before trouble counts as over. A node
// that fails every other request is then one log line.
const calm = 10 * time.Second

// NewMonitor makes a Monitor.
func NewMonitor(log *slog.Logger) *Monitor { return &Monitor{log: log, logged: map[Fault]bool{}} }

// Problem is the node's last fault, or nil if it has answered since.
func (m *Monitor) Problem() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.problem
}

func (m *Monitor) report(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.problem = err
	if err == nil {
		if len(m.logged) > 0 && time.Since(m.lastSeen) > calm {
			clear(m.logged)
			m.log.Info("the node is working again")
		}
		return
	}
	m.lastSeen = time.Now()
	fault := FaultOf(err)
	if !m.logged[fault] {
		m.logged[fault] = true
		m.log.Warn("waiting for the node", "reason", err)
	}
}

// Retry repeats try, with growing pauses, for as long as it fails by the node's fault.
func (m *Monitor) Retry(ctx context.Context, try func() error) error {
	backoff := wait.Backoff{First: 50 * time.Millisecond, Longest: 3 * time.Second}
	for {
		err := try()
		if err != nil && FaultOf(err) == 0 {
			return err
		}
		m.report(err)
		if err == nil {
			return nil
		}
		pause := backoff.Next()
		if err := wait.Sleep(ctx, pause/2+rand.N(pause/2)); err != nil {
			return err
		}
	}
}

// RetryWhileAway is Retry, but gives up at a fault that waiting does not cure.
func (m *Monitor) RetryWhileAway(ctx context.Context, try func() error) error {
	var outcome error
	err := m.Retry(ctx, func() error {
		outcome = try()
		if IsAway(outcome) {
			return outcome
		}
		return nil
	})
	return cmp.Or(err, outcome)
}
