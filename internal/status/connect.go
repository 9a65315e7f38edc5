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
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = asker.Host
		// A loopback name that is used from elsewhere is a forwarded port, such as a container's, and is the right one.
		if asker.SameMachine && IsLoopback(host) {
			host = cmp.Or(ownAddress(), host)
		}
	}
	return net.JoinHostPort(host, port) + kind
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
