package discovery

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"electrod/internal/hosts"
)

const (
	mostHosts       = 4 // in one server's features
	longestFeatures = 4 << 10
	suggestEvery    = 10 * time.Minute // for one address or IPv6 /64
)

// features is the part of server.features that is checked.
type features struct {
	Genesis      string      `json:"genesis_hash"`
	Hosts        hosts.Hosts `json:"hosts"`
	HashFunction string      `json:"hash_function"`
	ProtocolMax  string      `json:"protocol_max"`
	Pruning      any         `json:"pruning"`
}

func (t *Table) checkFeatures(f *features) error {
	switch {
	case !strings.EqualFold(f.Genesis, t.Genesis.String()):
		return errOtherChain
	case len(f.Hosts) == 0 || len(f.Hosts) > mostHosts:
		return fmt.Errorf("it names %d hosts, not 1 to %d", len(f.Hosts), mostHosts)
	case f.Pruning != nil || (f.HashFunction != "sha256" && f.HashFunction != ""):
		return errPartial
	case !versionText.MatchString(f.ProtocolMax):
		return errVersion
	}
	lowered := hosts.Hosts{}
	for name, ports := range f.Hosts {
		lowered[strings.ToLower(name)] = ports
	}
	f.Hosts = lowered
	return nil
}

// Suggest takes server.add_peer. It only queues the claim, which holds if the name resolves to the caller.
func (t *Table) Suggest(text string, from netip.Addr) bool {
	var f features
	if len(text) > longestFeatures || json.Unmarshal([]byte(text), &f) != nil || t.checkFeatures(&f) != nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	caller := block(from, 32, 64)
	last, _ := t.suggestedAt.Get(caller)
	if time.Since(last) < suggestEvery {
		return false
	}
	t.suggestedAt.Add(caller, time.Now())
	taken := false
	for name, ports := range f.Hosts {
		taken = t.addLocked(claim{name, ports, from}) || t.peers[name] != nil || taken
	}
	return taken
}

// HandOut gives the reply to server.peers.subscribe: verified peers, with no network or Tor making up too much of it.
func (t *Table) HandOut() [][3]any {
	const perNetwork, leastOnions = 2, 10
	t.mu.Lock()
	defer t.mu.Unlock()
	list := [][3]any{}
	var onions [][3]any
	taken := map[netip.Prefix]int{}
	for _, p := range shuffled(slices.Collect(maps.Values(t.peers))) {
		if p.verified == nil {
			continue
		}
		network := block(p.verified.ip, 16, 56)
		if hosts.IsOnion(p.host) {
			onions = append(onions, p.entry(p.host))
		} else if taken[network] < perNetwork {
			taken[network]++
			list = append(list, p.entry(p.verified.ip.String()))
		}
	}
	return append(list, onions[:min(len(onions), max(leastOnions, len(list)/4))]...)
}

func (p *peer) entry(address string) [3]any {
	details := []string{"v" + p.verified.protocol}
	if p.ports.TLS != 0 {
		details = append(details, fmt.Sprint("s", p.ports.TLS))
	}
	if p.ports.TCP != 0 {
		details = append(details, fmt.Sprint("t", p.ports.TCP))
	}
	return [3]any{address, p.host, details}
}

// parseList reads another server's reply to server.peers.subscribe, and skips what it cannot use.
func parseList(entries [][3]json.RawMessage, defaults hosts.Ports) (claims []claim) {
	for _, entry := range entries {
		var c claim
		var details []string
		if json.Unmarshal(entry[1], &c.host) != nil || json.Unmarshal(entry[2], &details) != nil {
			continue
		}
		c.host = strings.ToLower(c.host)
		c.ports = hosts.Ports{TCP: portOf(details, "t", defaults.TCP), TLS: portOf(details, "s", defaults.TLS)}
		claims = append(claims, c)
	}
	return claims
}

// portOf takes a letter alone for the network's usual port.
func portOf(details []string, letter string, usual uint16) uint16 {
	for _, detail := range details {
		digits, found := strings.CutPrefix(detail, letter)
		if found && digits == "" {
			return usual
		}
		port, err := strconv.ParseUint(digits, 10, 16)
		if found && err == nil {
			return uint16(port)
		}
	}
	return 0
}

func shuffled[T any](items []T) []T {
	rand.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}
