// Package web is electrod's HTTP listener: the dashboard, the Esplora API, and the routes for monitoring.
package web

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/skip2/go-qrcode"

	"electrod/internal/status"
	"electrod/query"
	"electrod/server/limits"
	"electrod/server/web/esplora"
)

//go:embed dashboard
var dashboard embed.FS

// Config is what the routes report on, and who may see them.
type Config struct {
	// Ready says why wallets should not be sent here, or returns nil.
	Ready   func() error
	Status  func() status.Status
	Metrics prometheus.Gatherer
	API     *esplora.API
	Access  Access

	Handshake, Idle, Write time.Duration
	Log                    *slog.Logger
}

func (c Config) handler() http.Handler {
	private := http.NewServeMux()
	files, _ := fs.Sub(dashboard, "dashboard") // the name is valid
	private.Handle("GET /", http.FileServerFS(files))
	private.Handle("GET /metrics", promhttp.HandlerFor(c.Metrics, promhttp.HandlerOpts{}))
	private.HandleFunc("GET /status", c.Access.refuseStrangers(c.serveStatus))
	private.HandleFunc("GET /connect.png", c.Access.refuseStrangers(c.serveQRCode))
	c.API.Register(private, c.Access.remoteOf)

	// Health checks seldom carry a password, so a stranger gets the verdict and not the reason.
	mux := http.NewServeMux()
	mux.Handle("/", c.Access.requirePassword(private))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		switch err := c.Ready(); {
		case err == nil:
			_, _ = fmt.Fprintln(w, "ready")
		case c.Access.roleOf(r) != stranger:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		default:
			http.Error(w, "not ready", http.StatusServiceUnavailable)
		}
	})
	return compress(c.Access.refuseOtherSites(mux))
}

// compress keeps no state between writes, so a client that reads slowly holds no more memory than it is charged for.
var compress, _ = gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.StatelessCompression), gzhttp.EnableZstd(false))

func (c Config) serveStatus(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(c.statusFor(r))
}

func (c Config) serveQRCode(w http.ResponseWriter, r *http.Request) {
	listen := c.statusFor(r).Listen
	wanted := cmp.Or(r.URL.Query().Get("for"), listen.Connect)
	image, err := qrcode.Encode(wanted, qrcode.Medium, -6)
	if err != nil || !slices.ContainsFunc(listen.Ways, func(way status.Way) bool { return way.Connect == wanted }) {
		http.Error(w, "no such Electrum port is open", http.StatusNotFound)
		return
	}
	_, _ = w.Write(image)
}

// statusFor adds the connection strings, and leaves out the clients' addresses, as fits whoever asks.
func (c Config) statusFor(r *http.Request) status.Status {
	s := c.Status()
	s.Listen.FillIn(status.Asker{Host: hostName(r.Host), SameMachine: net.ParseIP(hostName(r.RemoteAddr)).IsLoopback()})
	if c.Access.roleOf(r) != operator {
		for i := range s.Clients.List {
			s.Clients.List[i].Address = netip.Addr{}
		}
	}
	return s
}

// Server serves any number of listeners.
type Server struct {
	first   Config
	handler atomic.Pointer[http.Handler]
}

// NewServer makes a Server.
func NewServer(c Config) *Server {
	s := &Server{first: c}
	s.Apply(c)
	return s
}

// Apply changes everything but the timeouts.
func (s *Server) Apply(c Config) { s.handler.Store(new(c.handler())) }

// Serve answers on l, which must come from limits.Guard, until ctx ends.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	var requests sync.RWMutex // held shared by each handler, so that none outlives the index
	c := s.first
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.RLock()
			defer requests.RUnlock()
			if ctx.Err() == nil {
				(*s.handler.Load()).ServeHTTP(w, r)
			}
		}),
		BaseContext: func(net.Listener) context.Context { return ctx }, ConnContext: limits.WithConn,
		ErrorLog:          slog.NewLogLogger(c.Log.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: c.Handshake, ReadTimeout: c.Handshake + c.Write, WriteTimeout: query.TimeLimit + c.Write,
		IdleTimeout: min(c.Idle, time.Minute), MaxHeaderBytes: 16 << 10,
	}
	err := server.Serve(l)
	_ = server.Close()
	if ctx.Err() != nil {
		err = nil
	}
	requests.Lock()
	defer requests.Unlock()
	return err
}
