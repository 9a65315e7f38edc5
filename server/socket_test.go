package server

import (
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"electrod/internal/size"
	"electrod/server/certs"
)

func selfSigned(t *testing.T) *tls.Config {
	certFile := filepath.Join(t.TempDir(), "cert")
	keyFile := filepath.Join(t.TempDir(), "key")
	check(t, certs.EnsureSelfSigned(certFile, keyFile))
	config := certs.NewKeeper(certFile, keyFile, slog.New(slog.DiscardHandler)).Config()
	config.SessionTicketsDisabled = true // a pipe has no buffer for them
	return config
}

// shakeHands runs both sides of a listener's handshake, and returns the client's stream.
func shakeHands(t *testing.T, c *conn, client net.Conn, l Listener) net.Conn {
	done := make(chan error, 1)
	go func() { done <- c.handshake(l) }()
	if l.TLS != nil {
		secure := tls.Client(client, &tls.Config{InsecureSkipVerify: true})
		check(t, secure.Handshake())
		client = secure
	}
	if l.WebSocket {
		_, _, err := ws.Dialer{}.Upgrade(client, &url.URL{Scheme: "ws", Host: "localhost"})
		check(t, err)
	}
	check(t, <-done)
	return client
}

func (s *testServer) expectDroppedForNotReading(t *testing.T, c *conn, since time.Time) {
	t.Helper()
	if !c.Dropped() || time.Since(since) != s.config.Load().WriteTimeout {
		t.Errorf("after %s, dropped is %v", time.Since(since), c.Dropped())
	}
	if !strings.Contains(s.logged.String(), "does not read its replies") {
		t.Errorf("the log: %s", &s.logged)
	}
}

func TestAWebSocketClientThatPingsAndNeverReadsIsDropped(t *testing.T) {
	for name, secure := range map[string]*tls.Config{"ws": nil, "wss": selfSigned(t)} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newTestServer(size.MiB)
				c, client := s.connect(t)
				client = shakeHands(t, c, client, Listener{TLS: secure, WebSocket: true})
				ended := make(chan error)
				go func() { ended <- c.read() }()

				// A pong that is read leaves no deadline behind.
				check(t, wsutil.WriteClientMessage(client, ws.OpPing, []byte("hi")))
				_, err := io.CopyN(io.Discard, client, int64(len(pongFrame)))
				check(t, err)
				time.Sleep(time.Minute)

				start := time.Now()
				check(t, wsutil.WriteClientMessage(client, ws.OpPing, []byte("hi")))
				err = <-ended
				if !errors.Is(err, os.ErrDeadlineExceeded) {
					t.Errorf("reading ended with %v", err)
				}
				s.expectDroppedForNotReading(t, c, start)
			})
		})
	}
}

func TestAWebSocketClientMayCloseBeforeItsFirstRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, client := newTestServer(size.MiB).connect(t)
		client = shakeHands(t, c, client, Listener{WebSocket: true})
		ended := make(chan error)
		go func() { ended <- c.read() }()
		_, err := io.WriteString(client, closeFrame)
		check(t, err)
		err = <-ended
		if !errors.Is(err, io.EOF) {
			t.Errorf("reading ended with %v", err)
		}
	})
}

func TestTheWriteTimeoutSparesASlowReader(t *testing.T) {
	secure := selfSigned(t)
	for name, l := range map[string]Listener{
		"tcp": {}, "tls": {TLS: secure}, "ws": {WebSocket: true}, "wss": {TLS: secure, WebSocket: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newTestServer(size.MiB)
				c, client := s.connect(t)
				client = shakeHands(t, c, client, l)
				sent := make(chan struct{})
				go func() {
					c.send([][]byte{make([]byte, 1<<20)})
					close(sent)
				}()
				for range 20 { // three timeouts' time, at about 200 KiB for each
					time.Sleep(150 * time.Millisecond)
					_, err := io.CopyN(io.Discard, client, 32<<10)
					check(t, err)
				}
				stopped := time.Now()
				<-sent
				if !c.Dropped() || time.Since(stopped) > s.config.Load().WriteTimeout {
					t.Errorf("%s after it stopped reading, dropped is %v", time.Since(stopped), c.Dropped())
				}
			})
		})
	}
}
