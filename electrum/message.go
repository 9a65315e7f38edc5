package electrum

import (
	"encoding/json"
	"unicode/utf8"

	"github.com/sourcegraph/jsonrpc2"
	"github.com/tidwall/gjson"
)

// Message is one line from a client: a call, or a batch of them.
type Message struct {
	root    gjson.Result
	invalid *jsonrpc2.Error
}

// Decode reads a message. What is wrong with a bad one is told in its reply.
func Decode(line []byte) Message {
	// Valid also refuses deep nesting, which gjson would follow without bound.
	if !json.Valid(line) || !utf8.Valid(line) {
		return Message{invalid: newError(jsonrpc2.CodeParseError, "invalid JSON")}
	}
	return Message{root: gjson.ParseBytes(line)}
}

// TooLong stands for a line that was not read because it exceeds a limit.
func TooLong(limit string) Message {
	return Message{invalid: newError(jsonrpc2.CodeInvalidRequest, "request too large (over %s)", limit)}
}

// PingReply returns the reply to a lone server.ping, which needs no session, or nil.
func (m Message) PingReply() []byte {
	if len(m.root.Raw) > 4096 || !m.root.IsObject() {
		return nil
	}
	c := decodeCall(m.root)
	if c.method != "server.ping" || c.id == "" || c.invalid != nil {
		return nil
	}
	reply := appendID([]byte(resultPrefix+"null"), c.id)
	return append(reply, '\n')
}

// call is one request.
type call struct {
	id      string // as it was sent; empty for a notification, which gets no reply
	method  string
	params  gjson.Result
	invalid *jsonrpc2.Error
	done    *outcome // if it has been run ahead of its batch
}

func decodeCall(value gjson.Result) (c call) {
	var method gjson.Result
	if value.IsObject() {
		value.ForEach(func(key, member gjson.Result) bool {
			switch key.Str {
			case "id":
				c.id = member.Raw
			case "method":
				method = member
			case "params":
				c.params = member
			}
			return true
		})
	}
	c.method = method.Str
	switch {
	case method.Type != gjson.String:
		c.invalid = newError(jsonrpc2.CodeInvalidRequest, "a request must be an object with a method name")
		if c.id == "" {
			c.id = "null"
		}
	case c.params.Type != gjson.Null && c.params.Type != gjson.JSON:
		c.invalid = invalidParams("params must be an array or an object")
	}
	return c
}
