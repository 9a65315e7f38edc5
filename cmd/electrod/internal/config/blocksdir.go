package config

import "path/filepath"

// BlocksDirs lists where the node's block files may be, best first. It is empty if they are not to be read.
func (c *Config) BlocksDirs() (dirs []string) {
	chosen := c.Node.BlocksDir
	if chosen != "" {
		// The node's own -blocksdir, like its -datadir, names a directory further up.
		dirs = []string{chosen}
		for _, own := range c.networkDirs(chosen) {
			dirs = append(dirs, filepath.Join(own, "blocks"))
		}
		return dirs
	}
	if c.blocksDirGiven {
		return nil
	}
	for _, cookie := range c.CookieFiles() {
		dirs = append(dirs, filepath.Join(filepath.Dir(cookie), "blocks"))
	}
	return dirs
}
