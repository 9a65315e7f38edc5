package discovery

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"golang.org/x/net/proxy"
)

// Internet is how peers are reached. A name is resolved once, and the address that was checked is the one dialled.
type Internet interface {
	Resolve(ctx context.Context, host string) ([]netip.Addr, error)
	Dial(ctx context.Context, address netip.AddrPort) (net.Conn, error)
	DialOnion(ctx context.Context, hostPort string) (net.Conn, error)
}

// RealInternet is the machine's own.
type RealInternet struct{ TorProxy string }

// Resolve implements Internet.
func (RealInternet) Resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

// Dial implements Internet. It applies the address rule once more, now with this machine's own addresses.
func (RealInternet) Dial(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	networks, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	var own []netip.Addr
	for _, network := range networks {
		prefix, _ := netip.ParsePrefix(network.String()) // the zero address matches none
		own = append(own, prefix.Addr())
	}
	if !isPublic(address.Addr(), own) {
		return nil, fmt.Errorf("%s is not a public address of another machine", address.Addr())
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address.String())
}

// DialOnion implements Internet.
func (i RealInternet) DialOnion(ctx context.Context, hostPort string) (net.Conn, error) {
	socks, err := proxy.SOCKS5("tcp", i.TorProxy, nil, new(net.Dialer))
	if err != nil {
		return nil, err
	}
	return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", hostPort)
}
