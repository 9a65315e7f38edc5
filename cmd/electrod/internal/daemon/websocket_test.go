package daemon

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// messageConn makes each write a message, and each message a line.
type messageConn struct {
	net.Conn
	unread bytes.Buffer
}

func (c *messageConn) Write(p []byte) (int, error) {
	return len(p), wsutil.WriteClientText(c.Conn, bytes.TrimSuffix(p, []byte("\n")))
}

func (c *messageConn) Read(p []byte) (int, error) {
	if c.unread.Len() == 0 {
		message, err := wsutil.ReadServerText(c.Conn)
		if _, closed := errors.AsType[wsutil.ClosedError](err); closed {
			return 0, io.EOF
		}
		if err != nil {
			return 0, err
		}
		c.unread.Write(append(message, '\n'))
	}
	return c.unread.Read(p)
}

func (st *stack) dialWebSocket() *rig.Client {
	conn, _, _, err := ws.Dial(st.t.Context(), "ws://"+st.wsAddr)
	check(st.t, err)
	c := rig.NewClient(&messageConn{Conn: conn})
	st.t.Cleanup(c.Close)
	return c
}

func TestWebSocketFramesPingsAndLongReplies(t *testing.T) {
	blocks := rigtest.Chain(chaingen.Shape{Txs: 3000, TxsPerBlock: 300})
	st := start(t, setup{node: &rigtest.Simnode(t, chain.Regtest, blocks).RPC})
	check(t, st.dialWebSocket().Compare(rigtest.Model(t, blocks)))

	conn, _, _, err := ws.Dial(t.Context(), "ws://"+st.wsAddr)
	check(t, err)
	defer conn.Close()
	for _, frame := range []ws.Frame{
		ws.NewFrame(ws.OpText, false, []byte("{\n  \"id\": 1,\n")),
		ws.NewPingFrame([]byte("here?")),
		ws.NewFrame(ws.OpContinuation, true, []byte("  \"method\": \"server.ping\"\n}")),
		ws.NewCloseFrame(nil),
	} {
		check(t, ws.WriteFrame(conn, ws.MaskFrame(frame)))
	}
	for _, want := range []string{"here?", `{"jsonrpc":"2.0","result":null,"id":1}`, "\x03\xe8"} {
		header, err := ws.ReadHeader(conn)
		check(t, err)
		payload, err := io.ReadAll(io.LimitReader(conn, header.Length))
		if err != nil || string(payload) != want {
			t.Fatalf("got %q, %v; want %q", payload, err, want)
		}
	}
}
