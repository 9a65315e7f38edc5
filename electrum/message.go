package electrum

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
	"unsafe"

	"github.com/sourcegraph/jsonrpc2"
	"github.com/tidwall/gjson"

	"electrod/internal/size"
)

// Message is one line from a client: a call, or a batch of them.
type Message struct {
	call  call
	batch string
	// secret is the memory of the strings above, if they may hold a scan key.
	secret []byte
}

// Decode reads a message, and keeps nothing of line. What is wrong with a bad one is told in its reply.
func Decode(line []byte) Message {
	if !isJSON(line) {
		return refused(newError(jsonrpc2.CodeParseError, "invalid JSON"))
	}
	var m Message
	text := bytes.Clone(line)
	if bytes.Contains(text, []byte("silentpayments")) {
		m.secret = text
	}
	root := gjson.Parse(unsafe.String(unsafe.SliceData(text), len(text))) // a string that can be wiped
	if root.IsArray() {
		m.batch = root.Raw
	} else {
		m.call = decodeCall(root)
	}
	return m
}

// wipe follows the answer. Nothing may have kept a string of the message.
func (m *Message) wipe() { clear(m.secret) }

// isJSON uses gjson, which is the quicker, unless the nesting could be deep: it would follow that without bound.
func isJSON(line []byte) bool {
	const shallow = 500
	if !utf8.Valid(line) {
		return false
	}
	if bytes.Count(line, []byte("["))+bytes.Count(line, []byte("{")) <= shallow {
		return gjson.ValidBytes(line)
	}
	return json.Valid(line)
}

// Footprint is the memory that a line's Message takes, beyond a fixed amount. Strings with escapes are copied.
func Footprint(line []byte) size.Bytes {
	if bytes.IndexByte(line, '\\') >= 0 {
		return 2 * size.Bytes(len(line))
	}
	return size.Bytes(len(line))
}

// TooLong stands for a line that was not read because it exceeds a limit.
func TooLong(limit string) Message {
	return refused(newError(jsonrpc2.CodeInvalidRequest, "request too large (over %s)", limit))
}

// NoMemory stands for a line that was not read because others hold the memory.
func NoMemory() Message { return refused(errNoMemory) }

func refused(why *jsonrpc2.Error) Message { return Message{call: call{id: "null", invalid: why}} }

// call is one request. It has either a method, or the reason why it is invalid.
type call struct {
	id      string // as it was sent; empty for a notification, which gets no reply
	method  *method
	params  gjson.Result
	invalid *jsonrpc2.Error
	done    *outcome // if it has been run ahead of its turn
}

func (c *call) reads() reading {
	if c.method == nil {
		return readsNothing
	}
	return c.method.reads
}

var errNoMethod = newError(jsonrpc2.CodeInvalidRequest, "a request must be an object with a method name")

func decodeCall(value gjson.Result) (c call) {
	var name gjson.Result
	if value.IsObject() {
		value.ForEach(func(key, member gjson.Result) bool {
			switch key.Str {
			case "id":
				c.id = member.Raw
			case "method":
				name = member
			case "params":
				c.params = member
			}
			return true
		})
	}
	switch {
	case name.Type != gjson.String:
		c.invalid = errNoMethod
		if c.id == "" {
			c.id = "null"
		}
	case c.params.Type != gjson.Null && c.params.Type != gjson.JSON:
		c.invalid = invalidParams("params must be an array or an object")
	default:
		c.method = methods[name.Str]
		if c.method == nil {
			c.invalid = newError(jsonrpc2.CodeMethodNotFound, "unknown method %.100q", name.Str)
		}
	}
	return c
}
