package server

import (
	"context"
	"net"
	"sync"

	"github.com/pires/go-proxyproto"
)

// startProxied reads a proxy's PROXY header, and serves the socket under the real client's address.
// Without a header it closes the socket: the client would otherwise pass for the proxy, which may be trusted.
func (s *Server) startProxied(ctx context.Context, socket net.Conn, l Listener, clients *sync.WaitGroup) {
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	defer stop()
	required := proxyproto.WithPolicy(proxyproto.REQUIRE)
	timeout := proxyproto.SetReadHeaderTimeout(s.config.Load().HandshakeTimeout)
	proxied := proxyproto.NewConn(socket, required, timeout)
	header := proxied.ProxyHeader()
	if header == nil {
		const message = "a connection from limits.proxies had no PROXY header; have the proxy send one"
		s.limiter.Warn(message, "proxy", socket.RemoteAddr())
		_ = socket.Close()
		return
	}
	s.start(ctx, proxied, l, clients)
}
