package e2e_test

import (
	"crypto/tls"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/server/certs"
)

var anyCertificate = &tls.Config{InsecureSkipVerify: true}

func TestTheWrongPortIsExplainedInTheLog(t *testing.T) {
	t.Parallel()
	plainWS := rig.FreeAddr()
	secureWS := rig.FreeAddr()
	s := serve(t, &rigtest.Bitcoind(t, rig.NodeOptions{}, nil).RPC, "--listen.ws", plainWS, "--listen.wss", secureWS)
	for want, try := range map[string]func() error{
		"sent HTTP to an Electrum port": func() error {
			resp, err := http.Post("http://"+s.TCP, "text/plain", strings.NewReader(`{"id":1,"method":"server.ping"}`+"\n"))
			if err == nil {
				_ = resp.Body.Close()
			}
			return err
		},
		"sent TLS to a plain port": func() error {
			_, err := tls.Dial("tcp", s.TCP, anyCertificate)
			return err
		},
		"sent plain text to a TLS port": func() error { return rigtest.Dial(t, s.TLS).Call(nil, "server.ping") },
		"did not ask for a WebSocket":   func() error { return rigtest.Dial(t, plainWS).Call(nil, "server.ping") },
	} {
		err := try()
		if err == nil {
			t.Errorf("%s: it worked", want)
		}
		s.awaitLog(want)
	}
	for _, url := range []string{"ws://" + plainWS, "wss://" + secureWS} {
		conn, _, _, err := ws.Dialer{TLSConfig: anyCertificate}.Dial(t.Context(), url)
		check(t, err)
		check(t, wsutil.WriteClientText(conn, []byte(`{"id":1,"method":"server.ping"}`)))
		reply, err := wsutil.ReadServerText(conn)
		if string(reply) != `{"jsonrpc":"2.0","result":null,"id":1}` {
			t.Errorf("%s: %s, %v", url, reply, err)
		}
		check(t, conn.Close())
	}
}

func TestARenewedCertificateLoadsOnceItsKeyMatches(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	check(t, certs.EnsureSelfSigned(in("cert"), in("key")))
	check(t, certs.EnsureSelfSigned(in("cert2"), in("key2")))
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, nil)
	s := serve(t, &node.RPC, "--tls.cert-file", in("cert"), "--tls.key-file", in("key"))
	serial := func() string {
		conn, err := tls.Dial("tcp", s.TLS, anyCertificate)
		check(t, err)
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].SerialNumber.String()
	}
	old := serial()
	check(t, os.Rename(in("cert2"), in("cert")))
	s.await(func() error {
		if serial() != old {
			t.Fatal("served a certificate without its key")
		}
		return s.logged("keeping the TLS certificate in use")
	})
	check(t, os.Rename(in("key2"), in("key")))
	s.await(func() error {
		if serial() == old {
			return errors.New("still the old one")
		}
		return nil
	})
}

func TestRunningOutOfDescriptorsNeverStopsIndexing(t *testing.T) {
	skipIfShort(t, slow)
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, blocks)
	s := newServer(t, &node.RPC)
	s.Wrapper = []string{"sh", "-c", `ulimit -n 200 && exec "$0" "$@"`}
	s.serve()
	c := s.dial()
	refused := 0
	check(t, c.Call(nil, "server.ping"))
	for range 300 {
		err := s.dial().Call(nil, "server.ping")
		if err != nil {
			refused++
		}
		rigtest.Dial(t, s.HTTP)
	}
	s.awaitLog("to keep file descriptors for the index")
	if refused < 200 {
		t.Errorf("refused only %d", refused)
	}
	node.Stop() // so that electrod needs new sockets, and must read the cookie again
	check(t, node.Start(rigtest.Context(t)))
	m := rigtest.Model(t, mine(t, &node.RPC, blocks, pay(coinbaseCoin(t, blocks, 20), 5000, 1000)))
	s.await(func() error { return c.Compare(m) })
	if strings.Contains(s.Log(), "too many open files") {
		t.Error("it ran out")
	}
}
