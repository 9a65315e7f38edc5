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

// Networks reads a list of addresses and networks.
func Networks(text string) (list []netip.Prefix, err error) {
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

// origins are spelt as browsers send them: in lower case, with no path and no default port.
func origins(text string) (list []string, err error) {
	for _, item := range listItems(strings.ToLower(text)) {
		u, err := url.Parse(item)
		switch {
		case item == "*":
			list = append(list, item)
		case err != nil || u.Scheme == "" || u.Host == "" || strings.Contains(u.Host, "*"):
			return nil, fmt.Errorf(`%q is not a site such as "https://wallet.example" or "http://localhost:5173"`, item)
		default:
			defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
			list = append(list, u.Scheme+"://"+strings.TrimSuffix(u.Host, defaultPort))
		}
	}
	return list, nil
}
