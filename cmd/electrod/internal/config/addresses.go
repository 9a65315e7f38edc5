package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

// withHost puts a bare port on loopback.
func withHost(text string) string {
	if isPort(text) {
		return "127.0.0.1:" + text
	}
	return text
}

func listen(field *string) parser {
	return trimmed(into(field, func(text string) (string, error) {
		if text == "" {
			return "", nil
		}
		if len(listItems(text)) > 1 {
			return "", fmt.Errorf(`%q is several addresses; give one, or "0.0.0.0:PORT" for all of this machine's`, text)
		}
		address := withHost(text)
		port, everywhere := strings.CutPrefix(address, "*:")
		if everywhere {
			address = "0.0.0.0:" + port
		}
		_, port, err := net.SplitHostPort(address)
		if err != nil || !isPort(port) {
			return "", fmt.Errorf(`%q is not an address such as "127.0.0.1:50001", a port, or "" for off`, text)
		}
		return address, nil
	}))
}

// nodeURL never repeats its input in an error, as that may hold a password.
func nodeURL(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	if !strings.Contains(text, "://") {
		text = "http://" + withHost(text)
	}
	u, err := url.Parse(text)
	// An unescaped #, ? or / in a password would make a part of it the host.
	if err != nil || !isHTTP(u) || strings.ContainsAny(text, "#?") || strings.Contains(u.Path, "@") {
		const cure = "credentials belong in node.user and node.password"
		return "", errors.New(`not an address such as "http://127.0.0.1:8332"; ` + cure)
	}
	return strings.TrimSuffix(u.String(), "/"), nil
}

func isHTTP(u *url.URL) bool {
	knownScheme := u.Scheme == "http" || u.Scheme == "https"
	return knownScheme && u.Hostname() != "" && (u.Port() == "" || isPort(u.Port()))
}

func zmqAddress(text string) (string, error) {
	if text == "" || strings.HasPrefix(text, "ipc://") {
		return text, nil
	}
	hostPort := withHost(strings.TrimPrefix(text, "tcp://"))
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil || host == "" || !isPort(port) {
		return "", fmt.Errorf(`%q is not an address such as "tcp://127.0.0.1:28332"`, text)
	}
	return "tcp://" + hostPort, nil
}

// listItems splits at commas and spaces.
func listItems(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

func networks(text string) (list []netip.Prefix, err error) {
	for _, item := range listItems(text) {
		network, err := netip.ParsePrefix(item)
		addr, addrErr := netip.ParseAddr(item)
		if addrErr == nil {
			network, err = addr.Prefix(addr.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf(`%q is not an address or a network such as "192.168.1.0/24"`, item)
		}
		list = append(list, network)
	}
	return list, nil
}

// hostNames also takes names with a port or a scheme.
func hostNames(text string) (names []string, err error) {
	for _, item := range listItems(text) {
		host := item
		_, rest, found := strings.Cut(item, "://")
		if found {
			host = rest
		}
		u, err := url.Parse("//" + host)
		if err != nil || u.Hostname() == "" {
			return nil, fmt.Errorf(`%q is not a host name such as "node.local"`, item)
		}
		names = append(names, strings.ToLower(u.Hostname()))
	}
	return names, nil
}

// publicNames takes Electrum's connection strings: host:port:s for TLS, and host:port:t without it.
func publicNames(text string) ([]string, error) {
	names := listItems(text)
	for _, name := range names {
		address, plain := strings.CutSuffix(name, ":t")
		address, secure := strings.CutSuffix(address, ":s")
		host, port, err := net.SplitHostPort(address)
		if plain == secure || err != nil || host == "" || !isPort(port) {
			return nil, fmt.Errorf(`%q is not such as "example.org:50002:s" (TLS) or "example.onion:50001:t" (plain)`, name)
		}
	}
	return names, nil
}
