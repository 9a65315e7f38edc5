package config

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"

	"electrod/internal/size"
)

// value is a setting as it was given.
type value struct {
	text string
	dir  string // that a relative path starts from; "" for the working directory
}

// parser stores a value in its field.
type parser func(value) error

func into[T any](field *T, parse func(string) (T, error)) parser {
	return func(v value) (err error) {
		*field, err = parse(v.text)
		return err
	}
}

func trimmed(p parser) parser {
	return func(v value) error { return p(value{strings.TrimSpace(v.text), v.dir}) }
}

// optional leaves the field alone if the value is empty.
func optional(p parser) parser {
	return func(v value) error {
		if v.text == "" {
			return nil
		}
		return p(v)
	}
}

func verbatim(field *string) parser {
	return into(field, func(text string) (string, error) { return text, nil })
}

func oneOf(field *string, choices ...string) parser {
	return trimmed(into(field, func(text string) (string, error) {
		lower := strings.ToLower(text)
		if slices.Contains(choices, lower) {
			return lower, nil
		}
		return "", fmt.Errorf("%q is not one of %s", text, strings.Join(choices, ", "))
	}))
}

func path(field *string) parser {
	return trimmed(func(v value) error {
		*field = v.text
		if v.text == "~" || strings.HasPrefix(v.text, "~/") {
			home, err := os.UserHomeDir()
			*field = filepath.Join(home, v.text[1:])
			return err
		}
		if v.text != "" && !filepath.IsAbs(v.text) {
			*field = filepath.Join(v.dir, v.text)
		}
		return nil
	})
}

// sizeValue takes every unit as a power of 1024, as Docker does.
func sizeValue(field *size.Bytes, least size.Bytes) parser {
	return trimmed(into(field, func(text string) (size.Bytes, error) {
		n, err := units.RAMInBytes(text)
		if err != nil {
			return 0, fmt.Errorf(`%q is not a size such as "512MiB" or "2GB"`, text)
		}
		amount := size.Bytes(n)
		if amount < least {
			const cure = `give a size with its unit, such as "512MiB"`
			return 0, fmt.Errorf("%q is %s and the least is %s; %s", text, amount, least, cure)
		}
		return amount, nil
	}))
}

func count(field *int, least int) parser {
	return trimmed(into(field, func(text string) (int, error) {
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil || int(n) < least {
			return 0, fmt.Errorf("%q is not a whole number of at least %d", text, least)
		}
		return int(n), nil
	}))
}

func positiveNumber(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !(n > 0) || math.IsInf(n, 0) {
		return 0, fmt.Errorf("%q is not a number above 0, such as 0.5", text)
	}
	return n, nil
}

// duration takes a bare number as seconds.
func duration(field *time.Duration) parser {
	return trimmed(into(field, func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
		if err != nil {
			d, err = time.ParseDuration(text + "s")
		}
		if err != nil || d <= 0 {
			return 0, fmt.Errorf(`%q is not a time such as "30s" or "10m"`, text)
		}
		return d, nil
	}))
}

func logLevel(text string) (level slog.Level, err error) {
	name := strings.Replace(strings.ToLower(text), "warning", "warn", 1)
	if err := level.UnmarshalText([]byte(name)); err != nil {
		return 0, fmt.Errorf("%q is not one of debug, info, warn, error", text)
	}
	return level, nil
}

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
		address := withHost(text)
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
		if addr, addrErr := netip.ParseAddr(item); addrErr == nil {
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
		if _, rest, found := strings.Cut(item, "://"); found {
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
