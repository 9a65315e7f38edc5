// Package hosts is how Electrum servers are named: by connection strings, and in server.features.
package hosts

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
)

// Ports are a host's. One that is not offered is 0.
type Ports struct {
	TCP uint16 `json:"tcp_port,omitempty"`
	TLS uint16 `json:"ssl_port,omitempty"`
}

// Hosts is the member of server.features, by name in lower case.
type Hosts map[string]Ports

// Parse takes Electrum's connection strings: host:port:s for TLS, and host:port:t without it.
// The protocol has room for one port of each kind, so a host's first is kept.
func Parse(names ...string) (Hosts, error) {
	all := Hosts{}
	for _, name := range names {
		address, plain := strings.CutSuffix(strings.ToLower(name), ":t")
		address, secure := strings.CutSuffix(address, ":s")
		host, portText, _ := net.SplitHostPort(address)
		port, err := strconv.ParseUint(portText, 10, 16)
		if plain == secure || err != nil || host == "" {
			return nil, fmt.Errorf(`%q is not such as "example.org:50002:s" (TLS) or "example.onion:50001:t" (plain)`, name)
		}
		ports := all[host]
		if secure {
			ports.TLS = cmp.Or(ports.TLS, uint16(port))
		} else {
			ports.TCP = cmp.Or(ports.TCP, uint16(port))
		}
		all[host] = ports
	}
	return all, nil
}

// IsOnion reports whether only Tor can reach a host.
func IsOnion(host string) bool { return strings.HasSuffix(host, ".onion") }
