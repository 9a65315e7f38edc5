// Package esplora serves Esplora's HTTP API. It parses requests and formats
// the answers of package query.
package esplora

import (
	"context"
	"net/http"
	"strconv"

	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/internal/panics"
	"electrod/internal/size"
	"electrod/query"
	"electrod/server/limits"
)

// API is what the routes work with.
type API struct {
	Query    *query.Service
	Network  *chain.Network
	MaxBody  size.Bytes
	MaxReply size.Bytes
}

// request is one call on one view.
type request struct {
	*API
	http    *http.Request
	ctx     context.Context
	view    query.View
	meter   timedMeter
	caching caching
}

// caching is a reply's Cache-Control. Without one, nothing may be kept.
type caching string

const (
	// forGood is for a reply that a hash in its path fixes.
	forGood caching = "max-age=31536000, immutable"
	// forMinutes is for one that only a deep reorg changes. Test networks have those.
	forMinutes caching = "max-age=300"
)

// cacheIfBuried is for a reply that is settled once a block is deep.
func (r *request) cacheIfBuried(height chain.Height) {
	r.caching = ""
	if r.view.IsBuried(height) {
		r.caching = forMinutes
	}
}

// A route's result is sent as JSON, unless it is text, []byte or a *body. A long one should be the last.
type (
	route func(*request) (any, error)
	text  string
)

func (a *API) serve(route route, remote limits.Remote, w http.ResponseWriter, r *http.Request) {
	refusal := limits.Measure(r.Context(), remote, func(client *limits.Client) func() {
		reply, err := a.answer(route, r, client)
		if err != nil {
			client.Settle(0)
			return func() { a.sendError(w, err) }
		}
		client.Settle(reply.length)
		return func() { send(w, reply, client) }
	})
	if refusal != nil {
		w.Header().Set("Connection", "close")
		http.Error(w, refusal.Error(), http.StatusServiceUnavailable)
	}
}

// maxDownloads bounds the pruned blocks that one request may cost the network.
const maxDownloads = 32

func (a *API) answer(route route, r *http.Request, client *limits.Client) (_ *body, err error) {
	defer panics.Recover(&err)
	if err := client.Yield(); err != nil {
		return nil, err
	}
	who := client.Caller().WithDownloadLimit(maxDownloads)
	who.Purpose = caller.Browsing
	job, end := query.BeginJob(client.Context())
	defer end()
	ctx := job.Context()
	meter := timedMeter{client, ctx}
	view := a.Query.Acquire(who, meter).In(job)
	if view.AwaitCurrent(ctx) {
		view, _ = view.Advance()
	}
	defer view.Release()
	if err := view.NeedIndex(); err != nil {
		return nil, err
	}
	asked := &request{API: a, http: r, ctx: ctx, view: view, meter: meter}
	result, err := route(asked)
	if err != nil {
		return nil, err
	}
	reply := asked.encode(result)
	reply.caching = asked.caching
	return reply, reply.err
}

// timedMeter also ends work on the index at the job's deadline.
type timedMeter struct {
	*limits.Client
	job context.Context
}

func (m timedMeter) Yield() error { return m.orTooSlow(m.Client.Yield()) }

func (m timedMeter) YieldToDisk() error { return m.orTooSlow(m.Client.YieldToDisk()) }

func (m timedMeter) orTooSlow(err error) error {
	if query.OutOfTime(m.job) {
		return query.ErrTooSlow
	}
	return err
}

func (r *request) encode(result any) (reply *body) {
	switch result := result.(type) {
	case *body:
		reply = result
	case text:
		reply = r.newBody(plainText)
		reply.text(string(result))
	case []byte:
		reply = r.newBody("application/octet-stream")
		reply.bytes(result)
	default:
		reply = r.newBody(jsonText)
		reply.json(result)
	}
	return reply
}

const (
	plainText = "text/plain"
	jsonText  = "application/json"
)

func send(w http.ResponseWriter, reply *body, client *limits.Client) {
	if reply.caching != "" {
		w.Header().Set("Cache-Control", string(reply.caching))
	}
	w.Header().Set("Content-Type", reply.contentType)
	w.Header().Set("Content-Length", strconv.FormatInt(int64(reply.length), 10))
	for _, chunk := range reply.chunks {
		client.BeginWrite()
		_, _ = w.Write(chunk) // after a failure, the rest fail at once
		client.EndWrite()
	}
}

func (a *API) sendError(w http.ResponseWriter, err error) {
	failure := a.httpError(err)
	http.Error(w, failure.message, failure.code)
}

func hashInPath[H ~[32]byte](r *request, name string) (H, error) {
	hash, err := chain.ParseHash[H](r.http.PathValue(name))
	if err != nil {
		return hash, refuse(http.StatusBadRequest, "%s must be 64 hexadecimal digits", name)
	}
	return hash, nil
}

func numberInPath[N chain.Height | chain.OutIndex | int](r *request, name string) (N, error) {
	n, err := strconv.ParseUint(r.http.PathValue(name), 10, 31)
	if err != nil {
		return 0, refuse(http.StatusBadRequest, "%s must be a non-negative integer", name)
	}
	return N(n), nil
}
