package server

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

// tape plays what a client sent, and records what it is sent.
type tape struct {
	io.ReadCloser
	sent bytes.Buffer
}

func (t *tape) Write(p []byte) (int, error) { return t.sent.Write(p) }

// The frames with "Hello" are the examples of RFC 6455, section 5.7. The others have a mask of zeros.
const (
	maskedHello = "\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58"
	plainHello  = "\x81\x05Hello"
	zeroMask    = "\x00\x00\x00\x00"
	firstPart   = "\x01\x83" + zeroMask + "Hel"
	lastPart    = "\x80\x82" + zeroMask + "lo"
	pingFrame   = "\x89\x82" + zeroMask + "hi"
	pongFrame   = "\x8a\x02hi"
	closeFrame  = "\x88\x80" + zeroMask
)

func TestWebSocketMessagesAreReadAsLines(t *testing.T) {
	for _, c := range []struct {
		name, frames, lines, answer string
		fails                       bool
	}{
		{name: "two messages", frames: maskedHello + maskedHello, lines: "Hello\nHello\n"},
		{name: "binary", frames: "\x82\x82" + zeroMask + "{}", lines: "{}\n"},
		{name: "empty", frames: "\x81\x80" + zeroMask + maskedHello, lines: "\nHello\n"},
		{name: "a line end inside", frames: "\x81\x83" + zeroMask + "{\n}", lines: "{ }\n"},
		{name: "fragments", frames: firstPart + lastPart, lines: "Hello\n"},
		{name: "a ping", frames: pingFrame + maskedHello, lines: "Hello\n", answer: pongFrame},
		{name: "a ping among fragments", frames: firstPart + pingFrame + lastPart, lines: "Hello\n", answer: pongFrame},
		{name: "a pong", frames: "\x8a\x80" + zeroMask + maskedHello, lines: "Hello\n"},
		{name: "close", frames: maskedHello + closeFrame + maskedHello, lines: "Hello\n"},
		{name: "no mask", frames: plainHello, fails: true},
		{name: "a long ping", frames: "\x89\xfe\x00\x7e" + zeroMask + strings.Repeat("x", 126), fails: true},
		{name: "a last part alone", frames: lastPart, fails: true},
		{name: "cut short", frames: maskedHello[:9], lines: "Hel", fails: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			stream := &tape{ReadCloser: io.NopCloser(iotest.OneByteReader(strings.NewReader(c.frames)))}
			lines, err := io.ReadAll(newWebSocket(stream))
			if string(lines) != c.lines || stream.sent.String() != c.answer || (err != nil) != c.fails {
				t.Errorf("read %q and %v, and answered %q", lines, err, &stream.sent)
			}
		})
	}
}

func TestLinesAreWrittenAsWebSocketMessages(t *testing.T) {
	const goodbye = "\x88\x02\x03\xe8" // status 1000
	long := strings.Repeat("x", 256)
	for _, c := range []struct {
		name   string
		writes []string
		frames string
	}{
		{"two lines at once", []string{"Hello\nHello\n"}, plainHello + plainHello},
		{"a line in parts", []string{"Hel", "lo\nHello\n"}, "\x01\x03Hel\x80\x02lo" + plainHello},
		{"the line end alone", []string{"He", "llo", "\n"}, "\x01\x02He\x00\x03llo\x80\x00"},
		{"a long line", []string{long + "\n"}, "\x81\x7e\x01\x00" + long},
	} {
		t.Run(c.name, func(t *testing.T) {
			stream := &tape{ReadCloser: io.NopCloser(nil)}
			w := newWebSocket(stream)
			for _, text := range c.writes {
				_, err := io.WriteString(w, text)
				check(t, err)
			}
			check(t, w.Close())
			if stream.sent.String() != c.frames+goodbye {
				t.Errorf("sent %q, want %q", &stream.sent, c.frames+goodbye)
			}
		})
	}
}
