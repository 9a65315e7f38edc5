// Package node talks to Bitcoin Core, Knots or btcd over RPC, REST, ZMQ and WebSocket.
package node

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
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
	Timeout        time.Duration // for which the node may stay silent during a request
}

// Client is safe for concurrent use. It retries nothing; see Monitor.
type Client struct {
	options   Options
	url       string
	http      *http.Client
	transport atomic.Uint32
	cookie    atomic.Pointer[credentials]
	presence  presence
	features  featureCache
	expected  atomic.Pointer[expectation]
	local     atomic.Pointer[LocalBlocks]

	queue    *queue
	lastTurn atomic.Pointer[time.Time] // when the node last answered a wallet's call
	life     context.Context           // of calls that outlast their callers
	endLife  context.CancelFunc
}

// New makes a client without contacting the node.
func New(o Options) *Client {
	transport := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     20 * time.Second, // Core closes idle connections after 30
		DisableCompression:  true,
	}
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	life, endLife := context.WithCancel(context.Background())
	return &Client{
		features: featureCache{asking: semaphore.NewWeighted(1)},
		queue:    newQueue(),
		life:     life,
		endLife:  endLife,
		options:  o,
		url:      strings.TrimSuffix(o.URL, "/"),
		http:     &http.Client{Transport: transport, CheckRedirect: noRedirects},
	}
}

// Close ends the calls that wallets have given up on, and drops idle connections.
func (c *Client) Close() {
	c.endLife()
	c.http.CloseIdleConnections()
}

// URL is the node's address, for messages.
func (c *Client) URL() string { return c.url }

var (
	errUnauthorized = errors.New("HTTP 401")
	errForbidden    = errors.New("HTTP 403")
	errSilent       = errors.New("no reply in time")
)

// replyReader takes what it needs from a reply, and leaves the body open.
type replyReader func(*http.Response) error

// post sends an RPC request. A refused cookie is read again at once, since a
// restarted node has written a new one.
func (c *Client) post(ctx context.Context, method string, body []byte, timeout time.Duration, read replyReader) error {
	err := c.postAs(ctx, c.cookie.Load(), method, body, timeout, read)
	if errors.Is(err, errUnauthorized) {
		fresh := c.readCredentials()
		c.cookie.Store(fresh)
		err = c.postAs(ctx, fresh, method, body, timeout, read)
	}
	if errors.Is(err, errForbidden) {
		return c.forbidden(ctx, method)
	}
	return err
}

func (c *Client) postAs(
	ctx context.Context, creds *credentials, method string, body []byte, timeout time.Duration, read replyReader,
) error {
	if creds == nil { // none have been read yet
		return errUnauthorized
	}
	req, err := http.NewRequest(http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.SetBasicAuth(creds.user, creds.password)
	req.Header["Idempotency-Key"] = nil // not sent; lets net/http replace a connection that had gone stale
	return c.do(ctx, req, method, timeout, func(resp *http.Response) error {
		switch resp.StatusCode {
		case http.StatusUnauthorized:
			refusal := c.fail(Unauthorized, "refused the credentials: %s", creds.complaint)
			refusal.cause = errUnauthorized
			return refusal
		case http.StatusForbidden:
			return NewError(Forbidden, "%w", errForbidden)
		}
		return read(resp)
	})
}

// forbidden tells rpcwhitelist from rpcallowip. Both give an empty 403, but only the second gives it to a GET as well.
func (c *Client) forbidden(ctx context.Context, method string) error {
	req, err := http.NewRequest(http.MethodGet, c.url, http.NoBody)
	if err != nil {
		return err
	}
	return c.do(ctx, req, method, c.options.Timeout, func(resp *http.Response) error {
		if resp.StatusCode == http.StatusForbidden {
			const cure = "add this machine to its rpcallowip, and check its rpcwhitelist"
			return NewError(Unauthorized, "the node at %s forbids %s (%w): %s", c.url, method, errForbidden, cure)
		}
		return c.fail(Forbidden, "forbids %s (%w); add that method to its rpcwhitelist", method, errForbidden)
	})
}

// do runs a request, giving up when the node sends nothing for timeout, and
// turns every failure into an *Error or the context's error.
func (c *Client) do(
	parent context.Context, req *http.Request, call string, timeout time.Duration, read replyReader,
) error {
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	watchdog := time.AfterFunc(timeout, func() { cancel(errSilent) })
	defer watchdog.Stop()

	resp, err := c.http.Do(req.WithContext(ctx))
	if err == nil {
		defer resp.Body.Close()
		resp.Body = &watchedBody{resp.Body, func() { watchdog.Reset(timeout) }}
		if resp.StatusCode == http.StatusServiceUnavailable {
			err = c.unavailable(resp)
		} else {
			err = read(resp)
		}
		_, _ = io.CopyN(io.Discard, resp.Body, 4096) // a reply read to its end frees the connection for reuse
	}
	failure, known := errors.AsType[*Error](err)
	switch {
	case err == nil:
		return nil
	case parent.Err() != nil:
		return parent.Err()
	case errors.Is(context.Cause(ctx), errSilent):
		failure = c.fail(Silent, "sent nothing for %s", timeout)
	case resp == nil:
		failure = c.unreachable(errors.Unwrap(err))
	case !known:
		failure = c.fail(BadReply, "sent a bad reply to %s (HTTP %d): %w", call, resp.StatusCode, err)
	}
	return failure.in(call)
}

// unavailable tells apart the causes of a 503.
func (c *Client) unavailable(resp *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 200))
	says := func(words string) bool { return bytes.Contains(text, []byte(words)) }
	switch {
	case says("Service temporarily unavailable"): // REST
		return c.fail(WarmingUp, "is starting")
	case says("Work queue depth exceeded"):
		return c.fail(Busy, "has a full work queue; if this lasts, raise its rpcworkqueue")
	case says("Too busy"): // btcd
		return c.fail(Busy, "has too many clients; if this lasts, raise its rpcmaxclients")
	}
	return c.fail(ShuttingDown, "is shutting down, or a proxy in front of it has lost it")
}

type watchedBody struct {
	io.ReadCloser
	alive func()
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.alive()
	return b.ReadCloser.Read(p)
}
