package server

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"
)

// webSocket presents messages as lines, so that the rest of the server need not know of it.
type webSocket struct {
	stream io.ReadWriteCloser

	frames             wsutil.Reader
	inMessage, lineEnd bool

	mu        sync.Mutex // frames are written whole; the reader writes pongs
	continued bool       // a message has been begun
}

// maxUpgrade bounds the HTTP request that opens a WebSocket.
const maxUpgrade = 16 << 10

func upgrade(stream io.ReadWriteCloser) (*webSocket, error) {
	if _, err := ws.Upgrade(struct {
		io.Reader
		io.Writer
	}{io.LimitReader(stream, maxUpgrade), stream}); err != nil {
		return nil, err
	}
	w := &webSocket{stream: stream}
	w.frames = wsutil.Reader{Source: stream, State: ws.StateServerSide, OnIntermediate: w.control}
	return w, nil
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

func (w *webSocket) Read(p []byte) (int, error) {
	if w.lineEnd {
		w.lineEnd = false
		return copy(p, "\n"), nil
	}
	for !w.inMessage {
		h, err := w.frames.NextFrame()
		if err == nil && h.OpCode.IsControl() {
			err = w.control(h, &w.frames)
		}
		if err != nil {
			return 0, err
		}
		w.inMessage = !h.OpCode.IsControl()
	}
	n, err := w.frames.Read(p)
	for i, b := range p[:n] {
		if b == '\n' { // white space in JSON, but the end of a line
			p[i] = ' '
		}
	}
	if errors.Is(err, io.EOF) {
		w.inMessage, w.lineEnd, err = false, true, nil
	}
	return n, err
}

// Write sends each line as a text message. A line may take several calls.
func (w *webSocket) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		var part []byte
		var ends bool
		part, rest, ends = bytes.Cut(rest, []byte{'\n'})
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
	return errors.Join(w.writeFrame(ws.NewCloseFrame(ws.NewCloseFrameBody(ws.StatusNormalClosure, ""))), w.stream.Close())
}
