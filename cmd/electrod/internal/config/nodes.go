package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
)

// NodeAccess is how one node is reached.
type NodeAccess struct {
	URL                          string
	CookieFile                   string
	User, Password, PasswordFile string
	ZMQ                          string
}

// fallbackTable is the one table that a file may repeat.
const fallbackTable = "fallback"

// fallbackSettings are bound to one [[fallback]].
func (n *NodeAccess) fallbackSettings() []Setting {
	return []Setting{
		{Key: "fallback.url", parse: trimmed(into(&n.URL, nodeURL)),
			Help: "the RPC address of a node to use while the first is away or lagging, and for blocks that it has pruned"},
		{Key: "fallback.cookie_file", parse: path(&n.CookieFile),
			Help: "that node's .cookie"},
		{Key: "fallback.user", parse: trimmed(verbatim(&n.User)),
			Help: "its RPC user, in place of the cookie"},
		{Key: "fallback.password", parse: password(&n.Password),
			Help: "its RPC password"},
		{Key: "fallback.password_file", parse: path(&n.PasswordFile),
			Help: "a file that holds its RPC password"},
		{Key: "fallback.zmq", parse: trimmed(into(&n.ZMQ, zmqAddress)),
			Help: "its ZMQ address (default: asked of it)"},
	}
}

// addLaterFallbacks takes a file's [[fallback]] tables after the first.
func (c *Config) addLaterFallbacks(tables []map[string]given) error {
	for _, values := range tables {
		var n NodeAccess
		for _, s := range n.fallbackSettings() {
			v := values[s.Key]
			if err := s.parse(v.value); err != nil {
				return fmt.Errorf("%s: %w", v.origin, err)
			}
		}
		c.Fallbacks = append(c.Fallbacks, n)
	}
	return nil
}

func (c *Config) finishNodes() error {
	c.Node.URL = cmp.Or(c.Node.URL, "http://127.0.0.1")
	if err := c.finishNode(&c.Node.NodeAccess, "node"); err != nil {
		return err
	}
	c.Fallbacks = slices.Insert(c.Fallbacks, 0, c.firstFallback)
	c.Fallbacks = slices.DeleteFunc(c.Fallbacks, func(n NodeAccess) bool { return n == NodeAccess{} })
	urls := []string{c.Node.URL}
	for i := range c.Fallbacks {
		n := &c.Fallbacks[i]
		if err := c.finishFallback(n); err != nil {
			return fmt.Errorf("fallback %d: %w", i+1, err)
		}
		if slices.Contains(urls, n.URL) {
			return fmt.Errorf("fallback %d: %s is named twice; give each node once", i+1, n.URL)
		}
		urls = append(urls, n.URL)
	}
	return nil
}

func (c *Config) finishFallback(n *NodeAccess) error {
	if n.URL == "" {
		return errors.New("set fallback.url")
	}
	if err := c.finishNode(n, fallbackTable); err != nil {
		return err
	}
	if n.User == "" && n.CookieFile == "" { // the usual places hold the first node's cookie, which is not for another
		return errors.New("set fallback.cookie_file, or fallback.user and fallback.password")
	}
	return nil
}

func (c *Config) finishNode(n *NodeAccess, table string) error {
	u, err := url.Parse(n.URL)
	if err != nil {
		return err
	}
	if u.Port() == "" && u.Scheme == "http" {
		u.Host = fmt.Sprintf("%s:%d", u.Host, c.Network.RPCPort)
	}
	if u.User != nil && n.User == "" {
		n.User = u.User.Username()
		n.Password, _ = u.User.Password()
	}
	u.User = nil // the URL appears in logs
	n.URL = u.String()

	if err := readPassword(table, &n.Password, n.PasswordFile); err != nil {
		return err
	}
	if (n.User == "") != (n.Password == "") {
		return fmt.Errorf("set both %[1]s.user and %[1]s.password, or neither to use the node's cookie", table)
	}
	return nil
}
