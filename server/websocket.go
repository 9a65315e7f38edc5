package server

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"electrod/internal/origins"
)

// webSocket presents messages as lines, so that the rest of the server need not know of it.
type webSocket struct {
	stream io.ReadWriteCloser

	frames    wsutil.Reader
	inMessage bool // a message has been begun by the client
	lineEnd   bool // a message has been read, but not yet the line end that stands for its end

	mu        sync.Mutex // frames are written whole; the reader writes pongs
	continued bool       // a message has been begun by the server
}

var errOtherSite = ws.RejectConnectionError(ws.RejectionStatus(http.StatusForbidden),
	ws.RejectionReason("this page's site is not in electrod's http.allowed_origins"))

// upgrade gives the origin of the web page that has connected, or "" for any other program.
func upgrade(stream io.ReadWriteCloser, allowed origins.List) (_ *webSocket, origin string, err error) {
	var host string
	upgrader := ws.Upgrader{
		OnHost: func(value []byte) error {
			host = string(value)
			return nil
		},
		OnHeader: func(key, value []byte) error {
			if bytes.EqualFold(key, []byte("Origin")) {
				origin = string(value)
			}
			return nil
		},
		OnBeforeUpgrade: func() (ws.HandshakeHeader, error) {
			if isThisPort(origin, host) {
				origin = ""
			}
			if origin != "" && !allowed.Allows(origin) {
				return nil, errOtherSite
			}
			return nil, nil
		},
	}
	bounded := struct {
		io.Reader
		io.Writer
	}{io.LimitReader(stream, maxHandshake), stream}
	if _, err := upgrader.Upgrade(bounded); err != nil {
		return nil, "", err
	}
	return newWebSocket(stream), origin, nil
}

// isThisPort reports whether an origin is the address that was dialled, as some libraries have it. No page is served
// from there. A name would not show that, since a site can point its own name at this machine.
func isThisPort(origin, host string) bool {
	site, err := url.Parse(origin)
	if err != nil || site.Host != host {
		return false
	}
	return site.Hostname() == "localhost" || net.ParseIP(site.Hostname()) != nil
}

func newWebSocket(stream io.ReadWriteCloser) *webSocket {
	w := &webSocket{stream: stream}
	w.frames = wsutil.Reader{Source: stream, State: ws.StateServerSide, OnIntermediate: w.control}
	return w
}

// control answers a ping. A close frame ends the input, and Close answers it.
func (w *webSocket) control(h ws.Header, payload io.Reader) error {
	data, err := io.ReadAll(payload) // at most 125 bytes
	switch {
	case err != nil:
		return err
	case h.OpCode == ws.OpClose:
		return io.EOF
	case h.OpCode == ws.OpPing:
		return w.writeFrame(ws.NewPongFrame(data))
	}
	return nil
}

// awaitMessage handles control frames until a message begins.
func (w *webSocket) awaitMessage() error {
	for !w.inMessage {
		header, err := w.frames.NextFrame()
		if err != nil {
			return err
		}
		if !header.OpCode.IsControl() {
			w.inMessage = true
			break
		}
		if err := w.control(header, &w.frames); err != nil {
			return err
		}
	}
	return nil
}

// Read gives each message as one line.
func (w *webSocket) Read(p []byte) (int, error) {
	if w.lineEnd {
		w.lineEnd = false
		return copy(p, "\n"), nil
	}
	if err := w.awaitMessage(); err != nil {
		return 0, err
	}
	n, err := w.frames.Read(p)
	for i, b := range p[:n] {
		if b == '\n' { // white space in JSON, but the end of a line
			p[i] = ' '
		}
	}
	if errors.Is(err, io.EOF) {
		w.inMessage = false
		w.lineEnd = true
		return n, nil
	}
	return n, err
}

// Write sends each line as a text message. A line may take several calls.
func (w *webSocket) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		part, ends := bytes.CutSuffix(line, []byte{'\n'})
		op := ws.OpText
		if w.continued {
			op = ws.OpContinuation
		}
		if err := w.writeFrame(ws.NewFrame(op, ends, part)); err != nil {
			return 0, err
		}
		w.continued = !ends
	}
	return len(p), nil
}

func (w *webSocket) writeFrame(frame ws.Frame) error {
	encoded, err := ws.CompileFrame(frame)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err = w.stream.Write(encoded)
	return err
}

func (w *webSocket) Close() error {
	goodbye := ws.NewCloseFrame(ws.NewCloseFrameBody(ws.StatusNormalClosure, ""))
	err := w.writeFrame(goodbye)
	return errors.Join(err, w.stream.Close())
}
