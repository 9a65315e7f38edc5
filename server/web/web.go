// Package web is electrod's HTTP listener.
package web

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"
)

// Config is what the routes report on.
type Config struct {
	// Ready says why wallets should not be sent here, or returns nil.
	Ready       func() error
	Metrics     prometheus.Gatherer
	Connections int // at once; more wait in the kernel's queue
	Log         *slog.Logger
}

// Handler serves every route.
func Handler(c Config) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := c.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ready")
	})
	mux.Handle("GET /metrics", promhttp.HandlerFor(c.Metrics, promhttp.HandlerOpts{}))
	return mux
}

// Serve answers on l until ctx ends.
func Serve(ctx context.Context, l net.Listener, c Config) error {
	server := &http.Server{
		Handler: Handler(c), ErrorLog: slog.NewLogLogger(c.Log.Handler(), slog.LevelDebug),
		ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute, MaxHeaderBytes: 16 << 10,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(netutil.LimitListener(l, c.Connections)); ctx.Err() == nil {
		return err
	}
	return nil
}
