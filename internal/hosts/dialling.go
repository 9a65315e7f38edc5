package hosts

import (
	"net/netip"
	"slices"
)

var carrierNAT = netip.MustParsePrefix("100.64.0.0/10") // which VPNs also use

// IsLocal reports whether an address is not one of the Internet's.
func IsLocal(ip netip.Addr) bool {
	ip = ip.Unmap()
	return !ip.IsGlobalUnicast() || ip.IsPrivate() || carrierNAT.Contains(ip)
}

// servicePorts are those from 1024 on that Bitcoin Core does not dial either.
var servicePorts = []uint16{
	1719, 1720, 1723, 2049, 3306, 3389, 3659, 4045, 5060, 5061, 5432, 5900, 6000, 6566, 6665, 6666, 6667, 6668, 6669,
	6697, 10080, 27017,
}

// MayDialPort is false for a port of the well-known services, which a stranger could otherwise have us knock at.
func MayDialPort(port uint16) bool {
	return port == 443 || (port >= 1024 && !slices.Contains(servicePorts, port))
}
