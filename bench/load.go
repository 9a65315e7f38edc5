package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const connections = 8

// rawConn does as little as a client can, since it shares the cores with the server.
type rawConn struct {
	net.Conn
	in *bufio.Reader
}

const greeting = `{"jsonrpc":"2.0","id":0,"method":"server.version","params":["bench","1.4"]}` + "\n"

func dialRaw(addr string) (*rawConn, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	c := &rawConn{conn, bufio.NewReaderSize(conn, 256<<10)}
	if err := c.exchange([]byte(greeting)); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return c, nil
}

// exchange sends a line and reads one, which must hold no error.
func (c *rawConn) exchange(request []byte) error {
	if _, err := c.Write(request); err != nil {
		return err
	}
	for {
		part, err := c.in.ReadSlice('\n')
		at := bytes.Index(part, []byte(`"message"`))
		if at >= 0 {
			return fmt.Errorf("the server answered %.200s", part[at:])
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// load is lines to send, each with so many calls.
type load struct {
	name  string
	lines [][]byte
	calls int
}

// newLoad takes each call's parameters as JSON.
func newLoad(name, method string, batch int, params []string) load {
	l := load{name: name, calls: batch}
	for group := range slices.Chunk(params, batch) {
		calls := make([]string, len(group))
		for i, p := range group {
			calls[i] = fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"%s","params":[%s]}`, i, method, p)
		}
		line := strings.Join(calls, ",")
		if batch > 1 {
			line = "[" + line + "]"
		}
		l.lines = append(l.lines, []byte(line+"\n"))
	}
	return l
}

// requestLine is one call, with its parameters as JSON.
func requestLine(method, params string) []byte {
	return newLoad("", method, 1, []string{params}).lines[0]
}

// cursor is how many lines each connection has sent, so that a later round asks new questions.
type cursor [connections]int

func (c *cursor) total() (lines int) {
	for _, sent := range c {
		lines += sent
	}
	return lines
}

// rate keeps every connection busy for a period, each on lines of its own, and gives the calls answered a second.
func (l load) rate(ctx context.Context, addr string, period time.Duration, sent *cursor) (float64, error) {
	var conns [connections]*rawConn
	for i := range conns {
		c, err := dialRaw(addr)
		if err != nil {
			return 0, err
		}
		defer c.Close()
		conns[i] = c
	}
	before := sent.total()
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for i, c := range conns {
		group.Go(func() error {
			if err := c.SetDeadline(start.Add(period + time.Minute)); err != nil {
				return err
			}
			for time.Since(start) < period && ctx.Err() == nil {
				line := l.lines[(sent[i]*connections+i)%len(l.lines)]
				if err := c.exchange(line); err != nil {
					return err
				}
				sent[i]++
			}
			return ctx.Err()
		})
	}
	err := group.Wait()
	calls := (sent.total() - before) * l.calls
	return float64(calls) / time.Since(start).Seconds(), err
}
