package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"electrod/internal/disk"
	"electrod/internal/status"
)

// Bans are kept in a file, which is written before a change takes effect. They are safe for concurrent use.
type Bans struct {
	file    string
	enforce func([]status.Ban) (dropped int)

	mu   sync.Mutex
	list []status.Ban
}

// OpenBans reads a data directory's bans, and has them and every later list enforced.
func OpenBans(dataDir string, enforce func([]status.Ban) (dropped int)) (*Bans, error) {
	b := &Bans{file: filepath.Join(dataDir, "bans.json"), enforce: enforce}
	text, err := os.ReadFile(b.file)
	if errors.Is(err, os.ErrNotExist) {
		return b, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &b.list)
	}
	if err != nil {
		return nil, fmt.Errorf("the bans in %s cannot be read (%w); mend that file, or delete it to lift them", b.file, err)
	}
	enforce(b.list)
	return b, nil
}

// List gives those that still hold.
func (b *Bans) List() []status.Ban {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.withoutLocked(nil)
}

func (b *Bans) withoutLocked(networks []netip.Prefix) []status.Ban {
	rest := []status.Ban{}
	for _, ban := range b.list {
		if !ban.IsOver(time.Now()) && !slices.Contains(networks, ban.Network) {
			rest = append(rest, ban)
		}
	}
	return rest
}

// Add replaces any earlier ban of the same network.
func (b *Bans) Add(networks []netip.Prefix, until time.Time) (dropped int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	list := b.withoutLocked(networks)
	for _, network := range networks {
		ban := status.Ban{Network: network, Until: until}
		if !slices.Contains(list, ban) {
			list = append(list, ban)
		}
	}
	return b.saveLocked(list)
}

// Remove fails unless each network has a ban of its own.
func (b *Bans) Remove(networks []netip.Prefix) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	holding := b.withoutLocked(nil)
	for _, network := range networks {
		if !slices.ContainsFunc(holding, func(ban status.Ban) bool { return ban.Network == network }) {
			return fmt.Errorf("%s has no ban of its own, so nothing was done; electrod bans lists them", network)
		}
	}
	_, err := b.saveLocked(b.withoutLocked(networks))
	return err
}

func (b *Bans) saveLocked(list []status.Ban) (dropped int, err error) {
	text, err := json.MarshalIndent(list, "", " ")
	if err != nil {
		return 0, err
	}
	if err := disk.WriteFile(b.file, text, 0o600); err != nil {
		return 0, err
	}
	b.list = list
	return b.enforce(list), nil
}
