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
		if at := bytes.Index(part, []byte(`"message"`)); at >= 0 {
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

// rate keeps every connection busy for a period, each on lines of its own, and gives the calls answered a second.
func (l load) rate(ctx context.Context, addr string, period time.Duration) (float64, error) {
	var conns [connections]*rawConn
	var done [connections]int
	for i := range conns {
		c, err := dialRaw(addr)
		if err != nil {
			return 0, err
		}
		defer c.Close()
		conns[i] = c
	}
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for i, c := range conns {
		group.Go(func() (err error) {
			err = c.SetDeadline(start.Add(period + time.Minute))
			for ; err == nil && time.Since(start) < period; done[i]++ {
				err = errors.Join(ctx.Err(), c.exchange(l.lines[(done[i]*connections+i)%len(l.lines)]))
			}
			return err
		})
	}
	err := group.Wait()
	total := 0
	for _, n := range done {
		total += n * l.calls
	}
	return float64(total) / time.Since(start).Seconds(), err
}
