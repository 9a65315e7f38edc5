// Package node talks to Bitcoin Core, Knots or btcd over RPC, REST and ZMQ.
package node

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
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
	return &Client{options: o, url: strings.TrimSuffix(o.URL, "/"), http: &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			MaxIdleConnsPerHost: 16,
			IdleConnTimeout:     20 * time.Second, // Core closes idle connections after 30
			DisableCompression:  true,
		},
	}}
}

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// URL is the node's address, for messages.
func (c *Client) URL() string { return c.url }

type credentials struct {
	user, password string
	complaint      string // what to say if the node refuses them
}

func (c *Client) readCredentials() *credentials {
	const alternative = "set node.cookie_file to the node's .cookie, or node.user and node.password"
	if c.options.User != "" {
		return &credentials{c.options.User, c.options.Password, "check node.user and node.password against the node's rpcauth or rpcpassword"}
	}
	var failures []string
	for _, path := range c.options.CookieFiles {
		text, err := os.ReadFile(path)
		if err != nil {
			failures = append(failures, err.Error())
			continue
		}
		user, password, _ := strings.Cut(strings.TrimSpace(string(text)), ":")
		return &credentials{user, password, path + " is not this node's cookie; " + alternative}
	}
	return &credentials{complaint: "no cookie could be read (" + strings.Join(failures, "; ") + "); " + alternative}
}

var (
	errForbidden = errors.New("HTTP 403")
	errSilent    = errors.New("no reply in time")
)

// post sends an RPC request. A refused cookie is read again at once, since a
// restarted node has written a new one.
func (c *Client) post(ctx context.Context, body []byte, timeout time.Duration, read func(*http.Response) error) error {
	for creds := c.cookie.Load(); ; creds = nil {
		fresh := creds == nil
		if fresh {
			creds = c.readCredentials()
			c.cookie.Store(creds)
		}
		req, err := http.NewRequest(http.MethodPost, c.url, bytes.NewReader(body))
		if err != nil {
			return err
		}
		req.SetBasicAuth(creds.user, creds.password)
		req.Header["Idempotency-Key"] = nil // not sent; lets net/http replace a connection that had gone stale
		stale := false
		err = c.do(ctx, req, timeout, func(resp *http.Response) error {
			switch resp.StatusCode {
			case http.StatusUnauthorized:
				stale = !fresh
				return c.fail(Unauthorized, "refused the credentials: %s", creds.complaint)
			case http.StatusForbidden:
				return c.fail(Unauthorized, "forbids the request (%w): add this machine to its rpcallowip, and check its rpcwhitelist", errForbidden)
			}
			return read(resp)
		})
		if !stale {
			return err
		}
	}
}

// get fetches a REST path. found is false if the node does not serve it.
func (c *Client) get(ctx context.Context, path string, read func(*http.Response) error) (found bool, err error) {
	req, err := http.NewRequest(http.MethodGet, c.url+"/rest/"+path, http.NoBody)
	if err != nil {
		return false, err
	}
	err = c.do(ctx, req, c.options.Timeout, func(resp *http.Response) error {
		if found = resp.StatusCode == http.StatusOK; found {
			return read(resp)
		}
		return nil
	})
	return found, err
}

// do runs a request, giving up when the node sends nothing for timeout, and
// turns every failure into an *Error or the context's error.
func (c *Client) do(parent context.Context, req *http.Request, timeout time.Duration, read func(*http.Response) error) error {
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
		return c.fail(Unreachable, "cannot be reached (%w); start it with server=1, or correct node.url", errors.Unwrap(err))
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
