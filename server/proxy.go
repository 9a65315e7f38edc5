package server

import (
	"net"
	"net/netip"
	"slices"

	"github.com/pires/go-proxyproto"
)

func addressOf(remote net.Addr) netip.Addr {
	addrPort, _ := netip.ParseAddrPort(remote.String()) // the zero address is in no network
	return addrPort.Addr().Unmap().WithZone("")
}

func within(networks []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(networks, func(n netip.Prefix) bool { return n.Contains(addr) })
}

// behindProxy reads a proxy's PROXY header, after which the socket has the real
// client's address. Without one it closes the socket and returns nil: the client
// would otherwise pass for the proxy, which may be trusted.
func (s *Server) behindProxy(socket net.Conn) net.Conn {
	proxied := proxyproto.NewConn(socket, proxyproto.WithPolicy(proxyproto.REQUIRE), proxyproto.SetReadHeaderTimeout(s.limits.Handshake))
	if proxied.ProxyHeader() == nil {
		s.notices.warn("a connection from limits.proxies had no PROXY header; have the proxy send one", "proxy", socket.RemoteAddr())
		_ = socket.Close()
		return nil
	}
	return proxied
}
