package server

import (
	"crypto/tls"
	"errors"
	"io"
	"net/url"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gobwas/ws"

	"electrod/internal/size"
)

func TestTheIdleTimeoutAtItsEdge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestServer(size.MiB)
		c, client := s.connect(t)
		ended := make(chan error, 1)
		go func() { ended <- c.read() }()
		for range 3 {
			time.Sleep(s.config.Load().IdleTimeout - time.Millisecond)
			check(t, client.SetWriteDeadline(time.Now().Add(time.Second)))
			_, err := io.WriteString(client, "\n")
			check(t, err)
		}
		start := time.Now()
		err := <-ended
		if !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(start) != s.config.Load().IdleTimeout {
			t.Errorf("after %s, reading ended with %v", time.Since(start), err)
		}
	})
}

func TestHandshakesAtTheirEdges(t *testing.T) {
	secure := selfSigned(t)
	for name, c := range map[string]struct {
		late    time.Duration // against the timeout
		padding int
		passes  bool
	}{
		"just in time":   {-time.Millisecond, 0, true},
		"just too late":  {time.Millisecond, 0, false},
		"14 KiB or so":   {-time.Second, 13 << 10, true},
		"over 16 KiB":    {-time.Second, 17 << 10, false},
		"close to 64 KB": {-time.Second, 60_000, false},
	} {
		for kind, l := range map[string]Listener{"TLS": {TLS: secure}, "WebSocket": {WebSocket: true}} {
			t.Run(kind+", "+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					s := newTestServer(size.MiB)
					conn, client := s.connect(t)
					var padding []string
					for range c.padding / 250 {
						padding = append(padding, strings.Repeat("x", 249))
					}
					go func() {
						time.Sleep(s.config.Load().HandshakeTimeout + c.late)
						if l.WebSocket {
							_, _, _ = ws.Dialer{Protocols: padding}.Upgrade(client, &url.URL{Scheme: "ws", Host: "localhost"})
						} else {
							_ = tls.Client(client, &tls.Config{InsecureSkipVerify: true, NextProtos: padding}).Handshake()
						}
					}()
					err := conn.open(l)
					if (err == nil) != c.passes {
						t.Errorf("got %v", err)
					}
					conn.Drop()
					time.Sleep(time.Second)
				})
			})
		}
	}
}

func TestAHandshakeIsChargedForWhileItLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestServer(size.MiB)
		opened := make(chan error, 20)
		for range cap(opened) {
			c, _ := s.connect(t)
			go func() { opened <- c.open(Listener{WebSocket: true}) }()
			synctest.Wait()
		}
		stalled := cap(opened) - len(opened)
		if stalled == 0 || stalled*96<<10 > 1<<20 {
			t.Errorf("%d handshakes wait in 1 MiB", stalled)
		}
		time.Sleep(2 * time.Second)
		c, client := s.connect(t)
		go func() { _, _, _ = ws.Dialer{}.Upgrade(client, &url.URL{Scheme: "ws", Host: "localhost"}) }()
		check(t, c.open(Listener{WebSocket: true})) // in the place of one that has stalled
	})
}
