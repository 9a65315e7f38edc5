package discovery

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"electrod/internal/hosts"
)

// special are the ranges of IANA's special-purpose registries that are not global, or that lead to an IPv4 address.
var special = prefixes(
	"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24",
	"192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24",
	"224.0.0.0/3",
	"2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20",
)

// globalIPv6 leaves out loopback, NAT64, and local and multicast addresses.
var globalIPv6 = netip.MustParsePrefix("2000::/3")

func prefixes(texts ...string) (list []netip.Prefix) {
	for _, text := range texts {
		list = append(list, netip.MustParsePrefix(text))
	}
	return list
}

// isPublic reports whether an address may be dialled, by a machine that has the addresses in own.
func isPublic(ip netip.Addr, own []netip.Addr) bool {
	ip = ip.Unmap()
	isSpecial := slices.ContainsFunc(special, func(p netip.Prefix) bool { return p.Contains(ip) })
	return (ip.Is4() || globalIPv6.Contains(ip)) && !isSpecial && !slices.Contains(own, ip)
}

// allowedPort gives 0 for a port that may not be dialled.
func allowedPort(port uint16) uint16 {
	if hosts.MayDialPort(port) {
		return port
	}
	return 0
}

var (
	domainName = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.){1,8}[a-z][a-z0-9-]{1,62}$`)
	onionName  = regexp.MustCompile(`^[a-z2-7]{56}\.onion$`)
)

// isHost reports whether a name in lower case could be a public server's. It takes no dot at the end, so an onion
// cannot pass for anything else.
func isHost(name string) bool {
	if ip, err := netip.ParseAddr(name); err == nil {
		return isPublic(ip, nil)
	}
	if hosts.IsOnion(name) {
		return onionName.MatchString(name)
	}
	isLocal := strings.HasSuffix(name, ".local") || strings.HasSuffix(name, ".localhost")
	return len(name) <= 253 && domainName.MatchString(name) && !isLocal
}

// block is the network around an address, of so many bits for IPv4 and for IPv6.
func block(ip netip.Addr, bits4, bits6 int) netip.Prefix {
	bits := bits6
	if ip.Is4() {
		bits = bits4
	}
	return netip.PrefixFrom(ip, bits).Masked()
}
