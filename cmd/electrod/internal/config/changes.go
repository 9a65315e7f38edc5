package config

import (
	"slices"
	"strings"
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
