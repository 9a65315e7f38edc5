// Package electrum is the Electrum protocol, versions 1.4 to 1.7: its methods, their parameters and errors, and
// status hashes. It turns messages into messages. The answers come from package query, and sockets are its caller's.
package electrum

import (
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"electrod/internal/chain"
	"electrod/internal/hosts"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/query"
	"electrod/query/scan"
)

// Limits bound what one session can ask for.
type Limits struct {
	Batch         int
	Reply         size.Bytes
	Subscriptions int
}

// Settings are what can change while sessions go on.
type Settings struct {
	Banner string
	Limits Limits
	Hosts  hosts.Hosts // by which others reach this server
}

// Config is what a Service works with.
type Config struct {
	Network   *chain.Network
	Version   string // of electrod
	Query     *query.Service
	Peers     Peers // nil unless discovery is on
	Announces bool  // it asks other servers to list all its Hosts
	Scanners  Scanners
	Scans     *scan.Service // needed unless no client may scan
	Cache     size.Bytes    // for status hashes
}

// Service is what all sessions share. It is safe for concurrent use.
type Service struct {
	Config
	settings atomic.Pointer[Settings]
	statuses *lru.Cache[shortid.ScriptID, statusPrefix]
}

// NewService makes a Service.
func NewService(c Config, settings Settings) *Service {
	const statusSize = 300
	statuses, _ := lru.New[shortid.ScriptID, statusPrefix](max(1, int(c.Cache/statusSize))) // fails only for size 0
	s := &Service{Config: c, statuses: statuses}
	s.Apply(settings)
	return s
}

// Apply changes the settings for every session. One that is over a new limit keeps its subscriptions.
func (s *Service) Apply(settings Settings) { s.settings.Store(&settings) }

func (s *Service) limits() *Limits { return &s.settings.Load().Limits }

// OnChange has every later change passed to listener, which must be quick.
func (s *Service) OnChange(listener func(query.Change)) { s.Query.OnChange(listener) }
