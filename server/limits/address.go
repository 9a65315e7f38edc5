package limits

import (
	"net"
	"net/netip"
	"slices"
)

// Within reports whether a socket's address lies in any of the networks.
func Within(networks []netip.Prefix, remote net.Addr) bool { return contains(networks, ipOf(remote)) }

func contains(networks []netip.Prefix, ip netip.Addr) bool {
	return slices.ContainsFunc(networks, func(network netip.Prefix) bool { return network.Contains(ip) })
}

func ipOf(remote net.Addr) netip.Addr {
	addrPort, _ := netip.ParseAddrPort(remote.String()) // the zero address is in no network
	return addrPort.Addr().Unmap().WithZone("")
}
