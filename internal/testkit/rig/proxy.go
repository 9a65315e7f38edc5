package rig

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
)

// Fault may answer a request to the node itself, or pass it on with node. text is its path and body.
type Fault func(w http.ResponseWriter, r *http.Request, text string, node http.Handler)

// Proxy stands in front of a node's RPC port, to make it misbehave. Its cookie has no block files beside it, so that
// every block and transaction comes through it.
type Proxy struct {
	RPC
	cookieDir string
	server    *httptest.Server
	fault     atomic.Pointer[Fault]
}

// StartProxy passes everything on until Set is called.
func StartProxy(node *RPC) *Proxy {
	p := &Proxy{RPC: *node}
	p.CookieFile = linkFromElsewhere(node.CookieFile)
	p.cookieDir = filepath.Dir(p.CookieFile)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: node.Addr})
	forward.ErrorLog = log.New(io.Discard, "", 0)
	p.Set(nil)
	p.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short one fails at the node
		r.Body = io.NopCloser(bytes.NewReader(body))
		fault := *p.fault.Load()
		if fault != nil && !isProbe(body) {
			fault(w, r, r.URL.RequestURI()+" "+string(body), forward)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	p.Addr = p.server.Listener.Addr().String()
	return p
}

// linkFromElsewhere makes a link to a file in a new directory. It panics on failure, as httptest does.
func linkFromElsewhere(path string) string {
	dir, err := os.MkdirTemp("", "rig-proxy")
	if err != nil {
		panic(err)
	}
	target, _ := filepath.Abs(path)
	link := filepath.Join(dir, filepath.Base(path))
	if err := os.Symlink(target, link); err != nil {
		panic(err)
	}
	return link
}

// isProbe tells a call by which electrod only asks whether a method is allowed. Tests that count or hold up a
// method mean its real calls.
func isProbe(body []byte) bool { return bytes.Contains(body, []byte(`"params":[null,null,`)) }

// Set changes the fault; nil is none.
func (p *Proxy) Set(fault Fault) { p.fault.Store(&fault) }

// Close stops the proxy.
func (p *Proxy) Close() {
	p.server.CloseClientConnections()
	p.server.Close()
	_ = os.RemoveAll(p.cookieDir)
}

// Forward answers a request that was meant for another node.
func (p *Proxy) Forward(w http.ResponseWriter, r *http.Request) {
	cookie, _ := os.ReadFile(p.CookieFile) // the node refuses an empty one
	user, password, _ := strings.Cut(string(cookie), ":")
	r.SetBasicAuth(user, password)
	p.server.Config.Handler.ServeHTTP(w, r)
}
