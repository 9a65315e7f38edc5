// Package electrum is the Electrum protocol, versions 1.4 to 1.7: its methods, their parameters and errors, and
// status hashes. It turns messages into messages. The answers come from package query, and sockets are its caller's.
package electrum

import (
	lru "github.com/hashicorp/golang-lru/v2"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/query"
)

// Limits bound what one session can ask for.
type Limits struct {
	Batch         int
	Reply         size.Bytes
	Subscriptions int
}

// Config is what a Service works with.
type Config struct {
	Network  *chain.Network
	Version  string // of electrod
	Banner   string
	Query    *query.Service
	Limits   Limits
	Scanners Scanners
	Cache    size.Bytes // for status hashes
}

// Service is what all sessions share. It is safe for concurrent use.
type Service struct {
	Config
	statuses *lru.Cache[shortid.ScriptID, statusPrefix]
}

// NewService makes a Service.
func NewService(c Config) *Service {
	const statusSize = 300
	statuses, _ := lru.New[shortid.ScriptID, statusPrefix](max(1, int(c.Cache/statusSize))) // fails only for size 0
	return &Service{c, statuses}
}

// OnChange has every later change passed to listener, which must be quick.
func (s *Service) OnChange(listener func(query.Change)) { s.Query.OnChange(listener) }
