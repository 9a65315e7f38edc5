package limits

import (
	"net"
	"net/netip"
	"slices"
)

// Remote is where a client comes from. Its zero value is a stranger.
type Remote struct {
	Addr netip.AddrPort
	// MayTrust has the address count. Without it the client is a stranger, whatever its address.
	MayTrust bool
}

// RemoteOf describes the other end of a socket.
func RemoteOf(socket net.Conn, mayTrust bool) Remote {
	return Remote{AddrPortOf(socket.RemoteAddr()), mayTrust}
}

// Within reports whether an address lies in any of the networks.
func Within(networks []netip.Prefix, ip netip.Addr) bool {
	return slices.ContainsFunc(networks, func(network netip.Prefix) bool { return network.Contains(ip) })
}

// AddrPortOf takes a Unix socket for loopback.
func AddrPortOf(addr net.Addr) netip.AddrPort {
	if _, local := addr.(*net.UnixAddr); local {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), 0)
	}
	parsed, _ := netip.ParseAddrPort(addr.String()) // the zero address is in no network
	return netip.AddrPortFrom(parsed.Addr().Unmap().WithZone(""), parsed.Port())
}
