package rig

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/sourcegraph/jsonrpc2"
)

// replyTimeout only ends a test that would hang.
const replyTimeout = 2 * time.Minute

// Request is a call, and where its result goes (nil to ignore it).
type Request struct {
	Method string
	Params []any
	Result any
}

// Notification is a message that the server sent unasked.
type Notification struct {
	Method string
	Params []json.RawMessage
	Named  json.RawMessage // in their place, if they are an object
}

// Client speaks the Electrum protocol, batches included, one message at a time.
type Client struct {
	conn    net.Conn
	replies chan []byte
	readErr error

	mu    sync.Mutex
	heard []Notification
}

// Dial connects in plain text.
func Dial(addr string) (*Client, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	return NewClient(conn), nil
}

// NewClient takes over conn.
func NewClient(conn net.Conn) *Client {
	c := &Client{conn: conn, replies: make(chan []byte, 16)}
	go c.read()
	return c
}

func (c *Client) read() {
	defer close(c.replies)
	in := bufio.NewReader(c.conn)
	for {
		line, err := in.ReadBytes('\n')
		if err != nil {
			c.readErr = err
			return
		}
		n, ok := parseNotification(line)
		if ok {
			c.mu.Lock()
			c.heard = append(c.heard, n)
			c.mu.Unlock()
		} else {
			c.replies <- line
		}
	}
}

// parseNotification is quick to turn down a reply, which may be long.
func parseNotification(line []byte) (Notification, bool) {
	const reach = 1024 // within which a notification names its method
	if !bytes.Contains(line[:min(len(line), reach)], []byte(`"method"`)) {
		return Notification{}, false
	}
	var message struct {
		Method string
		Params json.RawMessage
	}
	err := json.Unmarshal(line, &message)
	n := Notification{Method: message.Method}
	if json.Unmarshal(message.Params, &n.Params) != nil {
		n.Named = message.Params
	}
	return n, err == nil && n.Method != ""
}

// Close hangs up.
func (c *Client) Close() {
	_ = c.conn.Close()
	for range c.replies { // until the reader has ended
	}
}

// Heard returns the notifications since the last call, in order.
func (c *Client) Heard() []Notification {
	c.mu.Lock()
	defer c.mu.Unlock()
	heard := c.heard
	c.heard = nil
	return heard
}

// Send writes text as it is, with a newline.
func (c *Client) Send(text []byte) error {
	_, err := c.conn.Write(append(text[:len(text):len(text)], '\n'))
	return err
}

// Exchange sends text and returns the next reply.
func (c *Client) Exchange(text []byte) ([]byte, error) {
	if err := c.Send(text); err != nil {
		return nil, err
	}
	return c.Reply()
}

// Reply waits for the next line that is not a notification.
func (c *Client) Reply() ([]byte, error) {
	select {
	case line, ok := <-c.replies:
		if !ok {
			return nil, c.readErr
		}
		return line, nil
	case <-time.After(replyTimeout):
		return nil, errors.New("no reply from the server")
	}
}

func (r Request) message(id int) any {
	return map[string]any{"jsonrpc": "2.0", "id": id, "method": r.Method, "params": append([]any{}, r.Params...)}
}

type response struct {
	ID     int
	Result json.RawMessage
	Error  *jsonrpc2.Error
}

func (r Request) take(reply response) error {
	if reply.Error != nil {
		return fmt.Errorf("%s: %w", r.Method, reply.Error)
	}
	if r.Result == nil {
		return nil
	}
	return json.Unmarshal(reply.Result, r.Result)
}

func (c *Client) roundTrip(message, reply any) error {
	text, err := json.Marshal(message)
	if err != nil {
		return err
	}
	text, err = c.Exchange(text)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, reply)
}

// Call makes one request. A server's error is a *jsonrpc2.Error.
func (c *Client) Call(result any, method string, params ...any) error {
	r := Request{method, params, result}
	var reply response
	if err := c.roundTrip(r.message(0), &reply); err != nil {
		return err
	}
	return r.take(reply)
}

// Batch sends requests as one array, and fails if any does.
func (c *Client) Batch(requests []Request) error {
	messages := make([]any, len(requests))
	for i, r := range requests {
		messages[i] = r.message(i)
	}
	var replies []response
	if err := c.roundTrip(messages, &replies); err != nil {
		return err
	}
	if len(replies) != len(requests) {
		return fmt.Errorf("%d replies to %d requests", len(replies), len(requests))
	}
	for _, reply := range replies {
		if err := requests[reply.ID].take(reply); err != nil {
			return err
		}
	}
	return nil
}
