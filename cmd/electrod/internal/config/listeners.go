package config

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"electrod/internal/hosts"
)

// Listener is an address to listen on.
type Listener struct {
	Network   string // "tcp" or "unix"
	Address   string
	Untrusted bool // its clients are strangers, whatever their address
}

// FirstTCP is the first address that is not a Unix socket, or "".
func FirstTCP(listeners []Listener) string {
	for _, l := range listeners {
		if l.Network == "tcp" {
			return l.Address
		}
	}
	return ""
}

func cutPrefixFold(text, prefix string) (string, bool) {
	if len(text) < len(prefix) || !strings.EqualFold(text[:len(prefix)], prefix) {
		return text, false
	}
	return strings.TrimSpace(text[len(prefix):]), true
}

func listeners(field *[]Listener) parser {
	return func(v value) error {
		*field = nil
		for item := range strings.SplitSeq(v.text, ",") {
			item, untrusted := cutPrefixFold(strings.TrimSpace(item), "untrusted:")
			found, err := parseListeners(value{text: item, dir: v.dir})
			if err != nil {
				return err
			}
			for _, l := range found {
				l.Untrusted = untrusted
				if !slices.Contains(*field, l) {
					*field = append(*field, l)
				}
			}
		}
		return nil
	}
}

// parseListeners takes a socket's path, which may hold spaces, or addresses that spaces part.
func parseListeners(v value) (found []Listener, err error) {
	name, isSocket := cutPrefixFold(v.text, "unix:")
	if isSocket && name != "" {
		socket := Listener{Network: "unix"}
		err := path(&socket.Address)(value{text: name, dir: v.dir})
		return []Listener{socket}, err
	}
	for text := range strings.FieldsSeq(v.text) {
		address := withHost(text)
		port, everywhere := strings.CutPrefix(address, "*:")
		if everywhere {
			address = "0.0.0.0:" + port
		}
		_, port, err := net.SplitHostPort(address)
		if err != nil || !isPort(port) {
			return nil, fmt.Errorf(`%q is not an address such as "127.0.0.1:50001", a port, "unix:PATH", or "" for off`, text)
		}
		found = append(found, Listener{Network: "tcp", Address: address})
	}
	return found, nil
}

// hostFilePrefix starts a public name whose host is in a file, as Tor's is.
const hostFilePrefix = "file:"

// cutHostFile parts file:PATH:PORT:t into the path and the rest.
func cutHostFile(name string) (file, rest string, ok bool) {
	name, ok = strings.CutPrefix(name, hostFilePrefix)
	file, _, _ = strings.Cut(name, ":")
	return file, name[len(file):], ok && strings.HasPrefix(file, "/")
}

func connectionStrings(text string) ([]string, error) {
	names := listItems(strings.ToLower(text))
	_, err := hosts.Parse(names...)
	return names, err
}

func publicNames(text string) (names []string, err error) {
	for _, name := range listItems(text) {
		example := name
		if _, rest, inFile := cutHostFile(name); inFile {
			example = "example.onion" + rest
		} else {
			name = strings.ToLower(name)
		}
		if _, err := hosts.Parse(example); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

// PublicNames gives the connection strings of listen.public. It leaves out one whose file holds no host yet.
func (c *Config) PublicNames() (names []string) {
	for _, name := range c.Listen.Public {
		if file, rest, inFile := cutHostFile(name); inFile {
			text, _ := os.ReadFile(file)
			words := strings.Fields(strings.ToLower(string(text)))
			if len(words) != 1 || strings.Contains(words[0], ":") {
				continue
			}
			name = words[0] + rest
		}
		names = append(names, name)
	}
	return names
}

// MayTrust reports whether the addresses of a listener's clients count. Tor's visitors come from an address of the
// operator's own. So once listen.public names an onion, the ports that it could lead to are untrusted, unless one of
// them is marked so, and is thus Tor's.
func (c *Config) MayTrust(l Listener) bool {
	if l.Untrusted {
		return false
	}
	for suffix, port := range map[string][]Listener{":t": c.Listen.TCP, ":s": c.Listen.TLS} {
		isOnion := func(name string) bool {
			_, _, inFile := cutHostFile(name)
			return (inFile || strings.Contains(name, ".onion:")) && strings.HasSuffix(strings.ToLower(name), suffix)
		}
		hasUntrusted := slices.ContainsFunc(port, func(other Listener) bool { return other.Untrusted })
		if slices.Contains(port, l) && !hasUntrusted && slices.ContainsFunc(c.Listen.Public, isOnion) {
			return false
		}
	}
	return true
}

// checkOnion says why the operator's own wallets have become strangers.
func (c *Config) checkOnion() {
	for _, l := range slices.Concat(c.Listen.TCP, c.Listen.TLS) {
		if !l.Untrusted && !c.MayTrust(l) {
			const cure = `give Tor a listener of its own, such as "untrusted:127.0.0.1:50011"`
			c.warn("listen.public names an onion, so all clients of %s are untrusted; %s", l.Address, cure)
		}
	}
}
