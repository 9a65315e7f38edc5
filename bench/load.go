package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"sync/atomic"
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

// share is one of so many equal parts of a load.
func (l load) share(part, parts int) load {
	l.lines = l.lines[len(l.lines)*part/parts : len(l.lines)*(part+1)/parts]
	return l
}

// first is the load's first lines.
func (l load) first(lines int) load {
	l.lines = l.lines[:min(lines, len(l.lines))]
	return l
}

// pace is how many lines a server answered, and how many calls that makes a second.
type pace struct {
	lines int
	rate  float64
}

// once sends the lines in order, until they or the period run out.
func (l load) once(ctx context.Context, addr string, period time.Duration) (pace, error) {
	return l.send(ctx, addr, period, len(l.lines))
}

// overAndOver sends the lines in a loop for a period.
func (l load) overAndOver(ctx context.Context, addr string, period time.Duration) (pace, error) {
	return l.send(ctx, addr, period, math.MaxInt)
}

// repeat is overAndOver, after one pass that is not timed.
func (l load) repeat(ctx context.Context, addr string, period time.Duration) (pace, error) {
	if _, err := l.once(ctx, addr, time.Minute); err != nil {
		return pace{}, err
	}
	return l.overAndOver(ctx, addr, period)
}

// send keeps every connection busy.
func (l load) send(ctx context.Context, addr string, period time.Duration, mostLines int) (pace, error) {
	var conns [connections]*rawConn
	for i := range conns {
		c, err := dialRaw(addr)
		if err != nil {
			return pace{}, err
		}
		defer c.Close()
		conns[i] = c
	}
	var taken atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for _, c := range conns {
		group.Go(func() error {
			if err := c.SetDeadline(start.Add(period + time.Minute)); err != nil {
				return err
			}
			for time.Since(start) < period && ctx.Err() == nil {
				next := int(taken.Add(1)) - 1
				if next >= mostLines {
					break
				}
				if err := c.exchange(l.lines[next%len(l.lines)]); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	err := group.Wait()
	lines := min(int(taken.Load()), mostLines)
	return pace{lines, float64(lines*l.calls) / time.Since(start).Seconds()}, err
}
