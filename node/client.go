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

	rest, blockPart, restTx, txIndex feature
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
	return &Client{
		options: o,
		url:     strings.TrimSuffix(o.URL, "/"),
		http:    &http.Client{Transport: transport, CheckRedirect: noRedirects},
	}
}

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// URL is the node's address, for messages.
func (c *Client) URL() string { return c.url }

var (
	errForbidden = errors.New("HTTP 403")
	errSilent    = errors.New("no reply in time")
)

// replyReader takes what it needs from a reply, and leaves the body open.
type replyReader func(*http.Response) error

// post sends an RPC request. A refused cookie is read again at once, since a
// restarted node has written a new one.
func (c *Client) post(ctx context.Context, body []byte, timeout time.Duration, read replyReader) error {
	known := c.cookie.Load()
	if known != nil {
		refused, err := c.postAs(ctx, known, body, timeout, read)
		if !refused {
			return err
		}
	}
	fresh := c.readCredentials()
	c.cookie.Store(fresh)
	_, err := c.postAs(ctx, fresh, body, timeout, read)
	return err
}

// postAs also reports whether the node refused the credentials.
func (c *Client) postAs(ctx context.Context, creds *credentials, body []byte, timeout time.Duration, read replyReader) (
	refused bool, err error,
) {
	req, err := http.NewRequest(http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	req.SetBasicAuth(creds.user, creds.password)
	req.Header["Idempotency-Key"] = nil // not sent; lets net/http replace a connection that had gone stale
	err = c.do(ctx, req, timeout, func(resp *http.Response) error {
		switch resp.StatusCode {
		case http.StatusUnauthorized:
			refused = true
			return c.fail(Unauthorized, "refused the credentials: %s", creds.complaint)
		case http.StatusForbidden:
			const cure = "add this machine to its rpcallowip, and check its rpcwhitelist"
			return c.fail(Unauthorized, "forbids the request (%w): %s", errForbidden, cure)
		}
		return read(resp)
	})
	return refused, err
}

// get fetches a REST path. found is false if the node does not serve it.
func (c *Client) get(ctx context.Context, path string, read replyReader) (found bool, err error) {
	req, err := http.NewRequest(http.MethodGet, c.url+"/rest/"+path, http.NoBody)
	if err != nil {
		return false, err
	}
	err = c.do(ctx, req, c.options.Timeout, func(resp *http.Response) error {
		found = resp.StatusCode == http.StatusOK
		if !found {
			return nil
		}
		return read(resp)
	})
	return found, err
}

// do runs a request, giving up when the node sends nothing for timeout, and
// turns every failure into an *Error or the context's error.
func (c *Client) do(parent context.Context, req *http.Request, timeout time.Duration, read replyReader) error {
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
	switch {
	case err == nil:
		return nil
	case parent.Err() != nil:
		return parent.Err()
	case errors.Is(context.Cause(ctx), errSilent):
		return c.fail(Silent, "sent nothing for %s", timeout)
	case resp == nil:
		return c.unreachable(errors.Unwrap(err))
	case FaultOf(err) == 0:
		return c.fail(BadReply, "sent a bad reply (HTTP %d): %w", resp.StatusCode, err)
	}
	return err
}

// unavailable tells REST's warm-up from a full work queue; both are 503.
func (c *Client) unavailable(resp *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 200))
	if bytes.Contains(text, []byte("temporarily unavailable")) {
		return c.fail(WarmingUp, "is starting")
	}
	return c.fail(Busy, "has a full work queue; if this lasts, raise its rpcworkqueue")
}

type watchedBody struct {
	io.ReadCloser
	alive func()
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.alive()
	return b.ReadCloser.Read(p)
}

// feature is something that a node may or may not offer, found out by trying. A
// missing one is tried again now and then, as the node may have been reconfigured.
type feature struct{ offUntil atomic.Int64 }

func (f *feature) worthTrying() bool { return time.Now().Unix() >= f.offUntil.Load() }
func (f *feature) missing()          { f.offUntil.Store(time.Now().Add(5 * time.Minute).Unix()) }
