package limits

import (
	"context"
	"net"
	"net/netip"
	"slices"
)

// Within reports whether a socket's address lies in any of the networks.
func Within(networks []netip.Prefix, remote net.Addr) bool { return contains(networks, ipOf(remote)) }

func contains(networks []netip.Prefix, ip netip.Addr) bool {
	return slices.ContainsFunc(networks, func(network netip.Prefix) bool { return network.Contains(ip) })
}

// ipOf takes the other end of a Unix socket for loopback.
func ipOf(remote net.Addr) netip.Addr {
	if _, local := remote.(*net.UnixAddr); local {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	addrPort, _ := netip.ParseAddrPort(remote.String()) // the zero address is in no network
	return addrPort.Addr().Unmap().WithZone("")
}

type distrustKey struct{}

// Distrust marks a listener's context. Its clients are then strangers, whatever their address.
func Distrust(ctx context.Context) context.Context {
	return context.WithValue(ctx, distrustKey{}, true)
}

func mayTrust(ctx context.Context) bool { return ctx.Value(distrustKey{}) == nil }
