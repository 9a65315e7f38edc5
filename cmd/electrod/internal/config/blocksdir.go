package config

import "path/filepath"

// BlocksDirs lists where the node's block files may be, best first. It is empty if they are not to be read.
func (c *Config) BlocksDirs() (dirs []string) {
	chosen := c.Node.BlocksDir
	if chosen != "" {
		// The node's own -blocksdir, like its -datadir, names a directory further up.
		return []string{chosen, filepath.Join(chosen, c.Network.Subdir, "blocks")}
	}
	if c.blocksDirGiven {
		return nil
	}
	for _, cookie := range c.CookieFiles() {
		dirs = append(dirs, filepath.Join(filepath.Dir(cookie), "blocks"))
	}
	return dirs
}
