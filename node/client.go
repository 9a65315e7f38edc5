// Package node talks to Bitcoin Core, Knots or btcd over RPC, REST, ZMQ and WebSocket.
package node

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"electrod/internal/chain"
)

// Options say how to reach a node.
type Options struct {
	URL            string // without credentials
	Network        *chain.Network
	User, Password string
	CookieFiles    []string      // without a user, the first that can be read is used
	ZMQ            string        // where it publishes; if empty, it is asked
	Timeout        time.Duration // for which the node may stay silent during a request
	Fallback       bool          // its settings are not under [node], which messages must say
}

// setting names one of the node's keys, for messages.
func (o *Options) setting(key string) string {
	if o.Fallback {
		return "fallback." + key
	}
	return "node." + key
}

// Client is safe for concurrent use. It retries nothing; see Monitor.
type Client struct {
	network    *chain.Network
	conn       *conn
	members    atomic.Pointer[[]*Client] // one that stays with each node, if there are fallbacks
	transport  atomic.Uint32
	lastStatus atomic.Pointer[Status]
	features   featureCache
	expected   atomic.Pointer[expectation]

	queue    *queue
	lastTurn atomic.Pointer[time.Time] // when the node last answered a wallet's call
	life     context.Context           // of calls that outlast their callers
	endLife  context.CancelFunc
}

// New makes a client without contacting the node. It calls the first node until a Failover moves it.
func New(first Options, fallbacks ...Options) *Client {
	life, endLife := context.WithCancel(context.Background())
	c := &Client{
		network:  first.Network,
		conn:     newConn(first),
		features: featureCache{asking: semaphore.NewWeighted(1)},
		queue:    newQueue(),
		life:     life,
		endLife:  endLife,
	}
	var members []*Client
	if len(fallbacks) > 0 {
		members = append(members, New(first))
	}
	for _, o := range fallbacks {
		members = append(members, New(o))
	}
	c.members.Store(&members)
	return c
}

// Close ends the calls that wallets have given up on, and drops idle connections.
func (c *Client) Close() {
	c.endLife()
	c.conn.http.CloseIdleConnections()
	for _, member := range *c.members.Load() {
		member.Close()
	}
}

// URL is the address of the node in use.
func (c *Client) URL() string { return c.conn.endpoint.Load().URL }

// Network is the one that the node must be on.
func (c *Client) Network() *chain.Network { return c.network }
