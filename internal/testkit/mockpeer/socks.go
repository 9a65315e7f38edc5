package mockpeer

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
)

// Proxy speaks SOCKS5 with a user and password (RFC 1928 and 1929). It leads only to the addresses that it is given.
type Proxy struct {
	listener
	leadsTo map[string]string

	mu    sync.Mutex
	users []string
}

// StartProxy runs a proxy that connects a client who asks for a key of leadsTo to that key's value.
func StartProxy(leadsTo map[string]string) *Proxy {
	p := &Proxy{leadsTo: leadsTo}
	p.start(p.serve)
	return p
}

// Users has the user's name for each connection that was passed on.
func (p *Proxy) Users() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.users)
}

func (p *Proxy) serve(ctx context.Context, client net.Conn) {
	in := bufio.NewReader(client)
	take := func(n byte) []byte {
		field := make([]byte, n)
		_, _ = io.ReadFull(in, field) // zeros lead nowhere
		return field
	}
	counted := func() []byte { return take(take(1)[0]) }
	const version, withPassword, ipv4 = 5, 2, 1

	take(1)
	counted() // the ways to authenticate
	_, _ = client.Write([]byte{version, withPassword})
	take(1)
	user := string(counted())
	counted() // the password
	_, _ = client.Write([]byte{1, 0})

	var host string
	if take(4)[3] == ipv4 {
		host = net.IP(take(4)).String()
	} else {
		host = string(counted())
	}
	port := take(2)
	target, known := p.leadsTo[fmt.Sprint(host, ":", int(port[0])<<8|int(port[1]))]
	if !known {
		return
	}
	p.mu.Lock()
	p.users = append(p.users, user)
	p.mu.Unlock()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	_, _ = client.Write([]byte{version, 0, 0, ipv4, 0, 0, 0, 0, 0, 0})
	p.running.Go(func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	})
	_, _ = io.Copy(server, in)
}
