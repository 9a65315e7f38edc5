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
)

// endpoint is the node that a Client is calling. A request uses only one, so no node gets another's credentials.
type endpoint struct {
	Options
	cookie atomic.Pointer[credentials]
	inUse  context.Context // ends when the Client moves on
	leave  context.CancelFunc
}

func newEndpoint(o Options) *endpoint {
	e := &endpoint{Options: o}
	e.URL = strings.TrimSuffix(o.URL, "/")
	e.inUse, e.leave = context.WithCancel(context.Background())
	return e
}

// conn carries requests to the node in use, and notices when that is away.
type conn struct {
	endpoint atomic.Pointer[endpoint]
	http     *http.Client
	timeout  time.Duration
	presence presence
}

func newConn(o Options) *conn {
	transport := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     20 * time.Second, // Core closes idle connections after 30
		DisableCompression:  true,
	}
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c := &conn{timeout: o.Timeout, http: &http.Client{Transport: transport, CheckRedirect: noRedirects}}
	c.endpoint.Store(newEndpoint(o))
	return c
}

var (
	errUnauthorized = errors.New("HTTP 401")
	errForbidden    = errors.New("HTTP 403")
	errSilent       = errors.New("no reply in time")
	errMovedOn      = errors.New("another node is in use")
)

// replyReader takes what it needs from a reply, and leaves the body open.
type replyReader func(*http.Response) error

// post sends an RPC request. A refused cookie is read again at once, since a
// restarted node has written a new one.
func (c *conn) post(ctx context.Context, method string, body []byte, timeout time.Duration, read replyReader) error {
	x := exchange{c.endpoint.Load(), method, timeout}
	err := c.postAs(ctx, x, x.to.cookie.Load(), body, read)
	if errors.Is(err, errUnauthorized) {
		fresh := x.to.readCredentials()
		x.to.cookie.Store(fresh)
		err = c.postAs(ctx, x, fresh, body, read)
	}
	if errors.Is(err, errForbidden) {
		return c.forbidden(ctx, x)
	}
	return err
}

// exchange describes a request.
type exchange struct {
	to      *endpoint
	call    string        // the RPC method or the REST route
	timeout time.Duration // for which the node may send nothing
}

func (c *conn) postAs(ctx context.Context, x exchange, creds *credentials, body []byte, read replyReader) error {
	if creds == nil { // none have been read yet
		return errUnauthorized
	}
	req, err := http.NewRequest(http.MethodPost, x.to.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.SetBasicAuth(creds.user, creds.password)
	req.Header["Idempotency-Key"] = nil // not sent; lets net/http replace a connection that had gone stale
	return c.do(ctx, x, req, func(resp *http.Response) error {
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
func (c *conn) forbidden(ctx context.Context, x exchange) error {
	req, err := http.NewRequest(http.MethodGet, x.to.URL, http.NoBody)
	if err != nil {
		return err
	}
	x.timeout = c.timeout
	return c.do(ctx, x, req, func(resp *http.Response) error {
		if resp.StatusCode == http.StatusForbidden {
			const cure = "add this machine to its rpcallowip, and check its rpcwhitelist"
			return NewError(Unauthorized, "the node at %s forbids %s (%w): %s", x.to.URL, x.call, errForbidden, cure)
		}
		return c.fail(Forbidden, "forbids %s (%w); add that method to its rpcwhitelist", x.call, errForbidden)
	})
}

// do runs a request, and turns every failure into an *Error or the context's error.
func (c *conn) do(parent context.Context, x exchange, req *http.Request, read replyReader) error {
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	watchdog := time.AfterFunc(x.timeout, func() { cancel(errSilent) })
	defer watchdog.Stop()
	forgetMove := context.AfterFunc(x.to.inUse, func() { cancel(errMovedOn) })
	defer forgetMove()

	resp, err := c.http.Do(req.WithContext(ctx))
	if err == nil {
		defer resp.Body.Close()
		resp.Body = &watchedBody{resp.Body, func() { watchdog.Reset(x.timeout) }}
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
	case errors.Is(context.Cause(ctx), errMovedOn):
		failure = NewError(Silent, "the node at %s had not answered when electrod moved to another", x.to.URL)
	case errors.Is(context.Cause(ctx), errSilent):
		failure = c.fail(Silent, "sent nothing for %s", x.timeout)
	case resp == nil:
		failure = c.unreachable(errors.Unwrap(err))
	case !known:
		failure = c.fail(BadReply, "sent a bad reply to %s (HTTP %d): %w", x.call, resp.StatusCode, err)
	}
	return failure.in(x.call)
}

// unavailable tells apart the causes of a 503.
func (c *conn) unavailable(resp *http.Response) error {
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
