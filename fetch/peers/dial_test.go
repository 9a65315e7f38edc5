package peers

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/node"
)

const tor = "127.0.0.1:9050"

func routes(ipProxy, onionProxy string, reachable ...string) (all []node.Route) {
	for name, proxy := range map[string]string{"ipv4": ipProxy, "ipv6": ipProxy, "onion": onionProxy, "i2p": "sam"} {
		all = append(all, node.Route{Name: name, Proxy: proxy, Reachable: slices.Contains(reachable, name)})
	}
	return all
}

func TestAPeerIsReachedAsTheNodeWouldReachIt(t *testing.T) {
	const refused = "refused"
	addresses := []string{"192.0.2.1:8333", "[2001:db8::1]:8333", "peer.example:8333", "a.onion:8333", "a.b32.i2p:0"}
	for name, c := range map[string]struct {
		routes []node.Route
		want   []string
	}{
		"no proxy":      {routes("", "", "ipv4", "ipv6"), []string{"", "", "", refused, refused}},
		"proxy":         {routes(tor, tor, "ipv4", "ipv6", "onion", "i2p"), []string{tor, tor, tor, tor, refused}},
		"onion":         {routes("", tor, "ipv4", "ipv6", "onion"), []string{"", "", "", tor, refused}},
		"onlynet=onion": {routes("", tor, "onion"), []string{refused, refused, refused, tor, refused}},
		"onlynet=ipv6":  {routes("", "", "ipv6"), []string{refused, "", refused, refused, refused}},
		"no Tor yet":    {routes("", "", "onion"), []string{refused, refused, refused, refused, refused}},
		"nothing said":  {nil, []string{refused, refused, refused, refused, refused}},
	} {
		var got []string
		for _, address := range addresses {
			route, err := routeTo(address, c.routes)
			if err != nil {
				route.Proxy = refused
			}
			got = append(got, route.Proxy)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

type hearsay []string

func (hearsay) Magic(context.Context) (wire.BitcoinNet, error) { return wire.MainNet, nil }

func (hearsay) Routes(context.Context) ([]node.Route, error) {
	return routes("", "", "ipv4", "ipv6"), nil
}

func (h hearsay) PeerAddresses(context.Context) ([]string, error) { return h, nil }

// Nothing is dialled here.
func TestOnlyPublicAddressesAreTakenOnHearsay(t *testing.T) {
	public := []string{"192.0.2.1:8333", "[2001:db8::1]:8333"}
	others := []string{
		"127.0.0.1:8333", "10.0.0.3:8333", "172.16.0.1:8333", "192.168.1.1:8333", "169.254.1.1:80", "100.64.0.1:8333",
		"0.0.0.0:8333", "224.0.0.1:8333", "[::1]:8333", "[fe80::1]:8333", "[fc00::1]:8333", "[::ffff:10.0.0.3]:8333",
		"peer.example:8333", "a.onion:8333", "192.0.2.1:22", "192.0.2.1:25", "192.0.2.1:5432",
	}
	p := NewPool(Options{Node: hearsay(slices.Concat(others, public))})
	defer p.Close()
	var got []string
	for {
		address, err := p.book.take(t.Context(), p.askRoutes)
		if errors.Is(err, errNoneKnown) {
			break
		}
		got = append(got, address)
	}
	if !slices.Equal(got, public) {
		t.Errorf("got %q", got)
	}
}
