package node

import (
	"os"
	"strings"
)

type credentials struct {
	user, password string
	complaint      string // what to say if the node refuses them
}

// readCredentials takes the configured user, or else the first cookie that can be read.
func (c *Client) readCredentials() *credentials {
	if c.options.User != "" {
		const cure = "check node.user and node.password against the node's rpcauth or rpcpassword"
		return &credentials{c.options.User, c.options.Password, cure}
	}
	const cure = "set node.cookie_file to the node's .cookie, or node.user and node.password"
	var failures []string
	for _, path := range c.options.CookieFiles {
		text, err := os.ReadFile(path)
		if err != nil {
			failures = append(failures, err.Error())
			continue
		}
		user, password, _ := strings.Cut(strings.TrimSpace(string(text)), ":")
		return &credentials{user, password, path + " is not this node's cookie; " + cure}
	}
	return &credentials{complaint: "no cookie could be read (" + strings.Join(failures, "; ") + "); " + cure}
}
