package config

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// Fetch says where pruned blocks come from.
type Fetch string

// The choices.
const (
	FetchOff         Fetch = "off"
	FetchThroughNode Fetch = "node"
	FetchFromPeers   Fetch = "peers"
)

// Audience says which clients may have costly work done.
type Audience string

// The choices.
const (
	TrustedClients Audience = "trusted"
	Everyone       Audience = "everyone"
)

func (c *Config) pruningSettings() []Setting {
	p := &c.Pruning
	return []Setting{
		{Key: "pruning.manage", Default: "false", parse: trimmed(into(&p.Manage, boolean)), isSwitch: true,
			Help: "hold the node's pruning back, and have it delete the blocks that are indexed"},
		{Key: "pruning.fetch", Default: "off", parse: offOr(&p.Fetch, FetchThroughNode, FetchFromPeers),
			Help: "where pruned blocks come from: off, node (it asks its peers) or peers (electrod dials some)"},
		{Key: "pruning.fetch_for", Default: "trusted", parse: oneOf(&p.FetchFor, TrustedClients, Everyone),
			Help: "which clients may have pruned blocks fetched: trusted or everyone"},
		{Key: "pruning.peers", parse: into(&p.Peers, peerAddresses), isList: true,
			Help: "the only peers to dial (default: some that the node has heard of)"},
	}
}

// peerAddresses leaves the port empty where none is given.
func peerAddresses(text string) (addresses []string, err error) {
	for _, item := range listItems(strings.ToLower(text)) {
		address := item
		ip, notIP := netip.ParseAddr(strings.Trim(item, "[]"))
		switch {
		case notIP == nil:
			address = net.JoinHostPort(ip.String(), "")
		case !strings.Contains(item, ":"):
			address = item + ":"
		}
		host, port, err := net.SplitHostPort(address)
		if err != nil || host == "" || isPort(host) || (port != "" && !isPort(port)) {
			return nil, fmt.Errorf(`%q is not a peer's address such as "10.0.0.3:8333"`, item)
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

func (c *Config) finishPruning() {
	p := &c.Pruning
	for i, address := range p.Peers {
		if strings.HasSuffix(address, ":") {
			p.Peers[i] += c.Network.Params.DefaultPort
		}
	}
	slices.Sort(p.Peers)
	p.Peers = slices.Compact(p.Peers)
	if len(p.Peers) > 0 && p.Fetch != FetchFromPeers {
		c.warn(`pruning.peers is not used, since pruning.fetch is not "peers"`)
	}
}
