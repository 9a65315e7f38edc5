package node

import (
	"context"
	"net"
	"strconv"

	"github.com/btcsuite/btcd/wire/v2"
)

// Route is how a node reaches the peers of one of its networks.
type Route struct {
	Name      string // "ipv4", "ipv6", "onion", "i2p" or "cjdns"
	Reachable bool
	Proxy     string // SOCKS5, as "host:port" or "unix:PATH" on the node's machine; empty if it dials directly
}

// Routes asks how the node reaches peers.
func (c *Client) Routes(ctx context.Context) ([]Route, error) {
	info, err := call[struct{ Networks []Route }](ctx, c, "getnetworkinfo")
	return info.Networks, err
}

// FullServices are those of a peer that keeps every block with its witnesses.
const FullServices = wire.SFNodeNetwork | wire.SFNodeWitness

// PeerAddresses gives a random sample of the peers that the node has heard of, as far as they claim FullServices.
func (c *Client) PeerAddresses(ctx context.Context) (addresses []string, err error) {
	const sample = 2000
	known, err := call[[]struct {
		Services wire.ServiceFlag
		Address  string
		Port     int
	}](ctx, c, "getnodeaddresses", sample)
	for _, peer := range known {
		if peer.Services&FullServices == FullServices {
			addresses = append(addresses, net.JoinHostPort(peer.Address, strconv.Itoa(peer.Port)))
		}
	}
	return addresses, err
}
