package status

import (
	"cmp"
	"net"
	"slices"
	"strings"
)

// Asker is whoever wants to know where wallets connect.
type Asker struct {
	Host        string // by which it reached the HTTP port
	SameMachine bool   // it came from loopback
}

// FillIn sets Connect and Ways for an asker.
func (l *Listen) FillIn(asker Asker) {
	l.Connect = l.ConnectFor(asker, OwnAddress)
	l.Ways = l.WaysFor(asker, OwnAddress)
}

// ConnectFor chooses the connection string that is of most use to asker, or "" if no port is open.
// ownAddress gives this machine's address on its network, or "".
func (l Listen) ConnectFor(asker Asker, ownAddress func() string) string {
	overTor := strings.HasSuffix(asker.Host, ".onion")
	suits := func(name string) bool { return strings.Contains(name, ".onion:") == overTor }
	i := slices.IndexFunc(l.Public, suits)
	if i >= 0 {
		return l.Public[i]
	}
	address, kind := l.widest()
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return ""
	}
	return net.JoinHostPort(asker.reach(host, ownAddress), port) + kind
}

// reach gives the name by which a wallet beside the asker gets to what listens on host.
func (a Asker) reach(host string, ownAddress func() string) string {
	if host != "" && !net.ParseIP(host).IsUnspecified() {
		return host
	}
	// A loopback name that is used from elsewhere is a forwarded port, such as a container's, and is the right one.
	if a.SameMachine && IsLoopback(a.Host) {
		return cmp.Or(ownAddress(), a.Host)
	}
	return a.Host
}

var suffixes = map[string]string{"tls": ":s", "tcp": ":t"}

// WaysFor lists every way to connect, with that of ConnectFor first.
func (l Listen) WaysFor(asker Asker, ownAddress func() string) []Way {
	ways := []Way{}
	add := func(kind, address string) {
		host, port, err := net.SplitHostPort(address)
		way := Way{Kind: kind, Host: asker.reach(host, ownAddress), Port: port}
		way.Local = IsLoopback(way.Host)
		way.Connect = net.JoinHostPort(way.Host, port) + suffixes[kind]
		if suffixes[kind] == "" {
			way.Connect = kind + "://" + way.Connect
		}
		if err == nil && !slices.Contains(ways, way) {
			ways = append(ways, way)
		}
	}
	for _, name := range l.Public {
		for kind, suffix := range suffixes {
			if address, ok := strings.CutSuffix(name, suffix); ok {
				add(kind, address)
			}
		}
	}
	for _, port := range l.Ports {
		add(port.Kind, port.Address)
	}
	best := l.ConnectFor(asker, ownAddress)
	if i := slices.IndexFunc(ways, func(way Way) bool { return way.Connect == best }); i > 0 {
		ways = slices.Concat(ways[i:i+1], ways[:i], ways[i+1:])
	}
	return ways
}

// widest prefers TLS, unless only the plain port is open to other machines.
func (l Listen) widest() (address, kind string) {
	isOpen := func(address string) bool {
		host, _, err := net.SplitHostPort(address)
		return err == nil && !IsLoopback(host)
	}
	if l.TLS == "" || (isOpen(l.TCP) && !isOpen(l.TLS)) {
		return l.TCP, ":t"
	}
	return l.TLS, ":s"
}

// IsLoopback reports whether a host's name or address means this machine alone.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// OwnAddress is this machine's first IPv4 address that another machine could use, or "".
// The system lists its real interfaces before the bridges and tunnels that programs add.
func OwnAddress() string {
	interfaces, _ := net.Interfaces()
	for _, link := range interfaces {
		if link.Flags&net.FlagRunning == 0 {
			continue
		}
		addresses, _ := link.Addrs()
		for _, address := range addresses {
			network, ok := address.(*net.IPNet)
			if ok && network.IP.To4() != nil && network.IP.IsGlobalUnicast() {
				return network.IP.String()
			}
		}
	}
	return ""
}
