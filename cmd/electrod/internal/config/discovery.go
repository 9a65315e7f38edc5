package config

import (
	"errors"
	"fmt"
	"net"

	"electrod/internal/hosts"
)

func (c *Config) discoverySettings() []Setting {
	d := &c.Discovery
	return []Setting{
		{Key: "discovery.enabled", Default: "false", parse: trimmed(into(&d.Enabled, boolean)), isSwitch: true,
			Help: "dial other Electrum servers, verify them, and tell wallets of them"},
		{Key: "discovery.announce", Default: "false", parse: trimmed(into(&d.Announce, boolean)), isSwitch: true,
			Help: "ask those servers to list this one, under listen.public"},
		{Key: "discovery.seeds", parse: into(&d.Seeds, connectionStrings), isList: true,
			Help: "servers to start from, such as example.org:50002:s"},
		{Key: "discovery.tor_proxy", parse: trimmed(into(&d.TorProxy, proxyAddress)),
			Help: "Tor's SOCKS port, such as 127.0.0.1:9050 (default: onions are left out)"},
	}
}

func proxyAddress(text string) (string, error) {
	address, _ := cutPrefixFold(text, "socks5://")
	address = withHost(address)
	host, port, _ := net.SplitHostPort(address)
	if text != "" && (host == "" || !isPort(port)) {
		return "", fmt.Errorf(`%q is not an address such as "127.0.0.1:9050"`, text)
	}
	return address, nil
}

func (c *Config) finishDiscovery() error {
	const mostHosts = 4
	d := &c.Discovery
	own, _ := hosts.Parse(c.PublicNames()...)
	switch {
	case d.Announce && !d.Enabled:
		return errors.New("discovery.announce needs discovery.enabled")
	case d.Announce && len(c.Listen.Public) == 0:
		return errors.New("discovery.announce needs a name to announce; set listen.public")
	case d.Enabled && len(d.Seeds) == 0:
		c.warn("discovery.seeds is empty, so only servers that announce themselves here will be found")
	case d.Announce && len(own) > mostHosts:
		c.warn("listen.public has over %d hosts, so Fulcrum will not list this server", mostHosts)
	}
	return nil
}
