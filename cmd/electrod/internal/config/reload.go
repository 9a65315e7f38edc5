package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Changes lists the keys that were given otherwise for next than for c.
func (c *Config) Changes(next *Config) (keys []string) {
	for _, s := range new(Config).Settings() {
		if c.digests[s.Key] != next.digests[s.Key] && !strings.HasPrefix(s.Key, fallbackTable) {
			keys = append(keys, s.Key)
		}
	}
	// The rest can also change through a file that the settings only name.
	if c.Node.Password != next.Node.Password {
		keys = append(keys, "node.password")
	}
	if c.HTTP.Password != next.HTTP.Password {
		keys = append(keys, "http.password")
	}
	if !slices.Equal(c.Fallbacks, next.Fallbacks) {
		keys = append(keys, fallbackTable)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Reread is Load for a server that was started with c. It fails if c's file has gone, cannot be read or is empty,
// since the defaults would then take the place of its password and its trusted networks.
func (c *Config) Reread(flags *pflag.FlagSet, m Machine) (*Config, error) {
	if c.file == "" {
		return Load(flags, m)
	}
	if _, err := readText(c.file); err != nil {
		return nil, fmt.Errorf("%w; put the file back, or restart electrod to do without it", err)
	}
	next, err := Load(flags, m)
	if err == nil && next.file == "" {
		return nil, fmt.Errorf("%s has no settings any more; put them back, or restart electrod to do without them", c.file)
	}
	return next, err
}

// IsNodeAccess reports whether a key says which nodes there are, or how to reach one.
func IsNodeAccess(key string) bool {
	table, name, _ := strings.Cut(key, ".")
	return key == fallbackTable ||
		(table == "node" && !slices.Contains([]string{"timeout", "offline_after", "blocks_dir"}, name))
}

// CanReload reports whether a server that was started with c can take a new value for a key.
func (c *Config) CanReload(key string) bool {
	if IsNodeAccess(key) { // holds on pruning, and the proxy for peers, belong to the nodes of the start
		return !c.Pruning.Manage && c.Pruning.Fetch != FetchFromPeers
	}
	table, _, _ := strings.Cut(key, ".")
	return slices.Contains([]string{"banner", "limits", "http", "tls"}, table) ||
		slices.Contains([]string{"log.level", "listen.public", "listen.drain"}, key)
}

// Reloaded gives the settings in force after a reload: those of next that CanReload, and otherwise c's.
func (c *Config) Reloaded(next *Config) *Config {
	merged := *c
	merged.Banner = next.Banner
	merged.Limits = next.Limits
	merged.HTTP = next.HTTP
	merged.TLS = next.TLS
	merged.Log.Level = next.Log.Level
	merged.Listen.Public = next.Listen.Public
	merged.Listen.Drain = next.Listen.Drain
	merged.Warnings = next.Warnings
	if c.CanReload(fallbackTable) {
		merged.Node.NodeAccess = next.Node.NodeAccess
		merged.Fallbacks = next.Fallbacks
	}
	merged.digests = maps.Clone(c.digests)
	for key, digest := range next.digests {
		if c.CanReload(key) {
			merged.digests[key] = digest
		}
	}
	return &merged
}
