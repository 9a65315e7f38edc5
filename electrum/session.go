package electrum

import (
	"context"
	"net/netip"
	"sync/atomic"
	"time"

	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/query"
)

// Conn is a session's connection, as far as the protocol needs one.
type Conn interface {
	query.Meter
	// Context ends when the client has gone.
	Context() context.Context
	// Caller says who the client is.
	Caller() caller.Caller
	// IP is the client's address, after any PROXY header.
	IP() netip.Addr
	// MayBeTor reports whether the client came as the visitors of an onion service do.
	MayBeTor() bool
	// Private reports whether nobody else can read the connection.
	Private() bool
	// Keep charges for memory that lasts, and fails when that is short. Forget undoes it.
	Keep(size.Bytes) bool
	Forget(size.Bytes)
	// ChargeBackground books work that another goroutine has done for the client, and says how long it must pause.
	ChargeBackground(time.Duration) time.Duration
	// Wake asks for a Responder. Any goroutine may call it.
	Wake()
	// WatchViews asks for one now, and at every new view.
	WatchViews()
	// Watch asks that changes to a script be passed to Responder.Notify. It fails when memory is short.
	Watch(shortid.ScriptID) bool
	Unwatch(shortid.ScriptID)
	// WatchTip asks for a Responder at every new tip.
	WatchTip()
	// Recheck has a watched script passed to the next Responder.Notify.
	Recheck(shortid.ScriptID)
}

// Session is one client's state. It belongs to one goroutine at a time, which is
// what puts a subscription's reply before its first notification.
type Session struct {
	*Service
	conn      Conn
	who       caller.Caller
	responder Responder // kept here to spare each turn an allocation

	greeted  bool
	client   string
	protocol protocolVersion
	pongs    atomic.Bool // its pings get data, as from 1.7 on

	followsTip    bool
	tip           chain.BlockHash // the last that the client was told
	subscriptions map[shortid.ScriptID]subscription
	outpoints     map[chain.OutPoint]*outpointSubscription
	outpointsOf   map[shortid.ScriptID]map[*outpointSubscription]struct{}
	txs           map[chain.TxID]txHeight // with what the client was told
	scanners      map[string]*scanner     // by address
	unsubscribed  int                     // since those maps were made

	seen        seen
	reorganised bool // between the view that was seen and the one before
	midway      bool // some of that view's scripts are yet to be notified

	postponed postponed

	// Done is set when the connection should be closed after the output so far.
	Done bool
}

// NewSession starts a session, at protocol 1.4 until the client says otherwise.
func (s *Service) NewSession(conn Conn) *Session {
	who := conn.Caller()
	who.Purpose = caller.Browsing
	return &Session{Service: s, conn: conn, who: who, protocol: oldestProtocol}
}

// Greeting is what server.version has settled.
type Greeting struct {
	Client   string // not to be trusted
	Protocol string
}

// Greeting reports false until the client has sent server.version.
func (s *Session) Greeting() (Greeting, bool) {
	if !s.greeted {
		return Greeting{}, false
	}
	return Greeting{s.client, s.protocol.String()}, true
}

// actsAs notes what the client has shown itself to be.
func (r *Responder) actsAs(purpose caller.Purpose) {
	if purpose > r.who.Purpose {
		r.who.Purpose = purpose
		r.view = r.view.For(purpose)
	}
}
