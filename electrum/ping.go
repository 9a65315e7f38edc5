package electrum

import (
	"strings"

	"electrod/internal/size"
)

// shortPong is the longest that is answered out of turn. Electrum asks for at most 128 digits.
const shortPong = 1024

func pongLength(p *params) int {
	length := p.count(0)
	if strings.Trim(p.text(1), "0123456789abcdefABCDEF") != "" {
		p.fail(1, "hexadecimal")
	}
	return length
}

func handlePing(r *Responder, p *params) error {
	if !r.speaks(version17) {
		r.out.raw("null")
		return nil
	}
	length := pongLength(p)
	if p.err != nil {
		return p.err
	}
	if size.Bytes(length) > r.limits().Reply {
		return errReplyTooLarge
	}
	r.out.raw(`{"data":"`)
	for ; length > 0; length -= pieceSize {
		r.out.raw(strings.Repeat("0", min(length, pieceSize)))
		if err := r.checkGrowth(); err != nil {
			return err
		}
	}
	r.out.raw(`"}`)
	return nil
}

// PingReply returns the reply to a lone server.ping that is short, or nil. Any goroutine may call it.
func (s *Session) PingReply(m *Message) []byte {
	c := &m.call
	if c.method != ping || c.id == "" || len(c.id) > smallReply {
		return nil
	}
	var p params
	p.bind(ping, c.params)
	result := "null"
	switch {
	case s.pongs.Load():
		length := pongLength(&p)
		if p.err != nil || length > shortPong {
			return nil
		}
		result = `{"data":"` + strings.Repeat("0", length) + `"}`
	case p.has(0): // its server.version may still be in the queue
		return nil
	}
	reply := appendID([]byte(resultPrefix+result), c.id)
	return append(reply, '\n')
}
