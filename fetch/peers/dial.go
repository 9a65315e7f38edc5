package peers

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/proxy"

	"electrod/internal/hosts"
	"electrod/node"
)

// networkOf names the node's network that an address belongs to. A host name counts as IPv4, as it does for a proxy.
func networkOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	switch {
	case strings.HasSuffix(host, ".onion"):
		return "onion"
	case strings.HasSuffix(host, ".i2p"):
		return "i2p"
	case err == nil && ip.Unmap().Is6():
		return "ipv6"
	}
	return "ipv4"
}

// routeTo finds how the node would reach an address. It fails if the node would not, or not by a way that electrod has.
func routeTo(address string, routes []node.Route) (node.Route, error) {
	if isUnroutable(address) { // for which the node has no proxy, and which Tor would refuse
		return node.Route{}, nil
	}
	name := networkOf(address)
	i := slices.IndexFunc(routes, func(r node.Route) bool { return r.Name == name })
	if i < 0 || !routes[i].Reachable || name == "i2p" || (name == "onion" && routes[i].Proxy == "") {
		return node.Route{}, fmt.Errorf("%s is on %s, which is not dialled, by the node's onlynet and proxy", address, name)
	}
	return routes[i], nil
}

// isUnroutable reports whether an address is on this machine, or on a network of the operator's own.
func isUnroutable(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return host == "localhost"
	}
	return hosts.IsLocal(ip)
}

// isPublic reports whether an address that strangers have told the node of may be dialled.
func isPublic(address string) bool {
	if networkOf(address) == "onion" {
		return true
	}
	addrPort, err := netip.ParseAddrPort(address)
	return err == nil && !hosts.IsLocal(addrPort.Addr()) && hosts.MayDialPort(addrPort.Port())
}

// dial connects as the node would. Through a proxy, no name is resolved here.
func dial(ctx context.Context, address string, routes []node.Route) (net.Conn, error) {
	route, err := routeTo(address, routes)
	if err != nil {
		return nil, err
	}
	if route.Proxy == "" {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	network, at := proxyAddress(route)
	ownCircuit := &proxy.Auth{User: rand.Text(), Password: rand.Text()} // Tor keeps different users apart
	socks, err := proxy.SOCKS5(network, at, ownCircuit, new(net.Dialer))
	if err != nil {
		return nil, err
	}
	conn, err := socks.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, proxyError(route, err)
	}
	return conn, nil
}

func proxyAddress(route node.Route) (network, address string) {
	path, isSocket := strings.CutPrefix(route.Proxy, "unix:")
	if isSocket {
		return "unix", path
	}
	return "tcp", route.Proxy
}

func proxyError(route node.Route, cause error) error {
	const cure = `if electrod cannot reach that proxy, set pruning.fetch = "node"`
	return fmt.Errorf("through the node's proxy at %s: %w; %s", route.Proxy, cause, cure)
}
