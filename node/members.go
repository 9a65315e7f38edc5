package node

// Options are those of the node in use.
func (c *Client) Options() Options { return c.conn.endpoint.Load().Options }

// MoveTo ends the calls in flight, and has all that was known of the node asked again.
func (c *Client) MoveTo(o Options) {
	old := c.conn.endpoint.Swap(newEndpoint(o))
	c.conn.presence.left()
	c.conn.presence.answered()
	old.leave()
}

// Nodes gives a client for each node, in order, that no Failover moves.
func (c *Client) Nodes() []*Client {
	members := *c.members.Load()
	if members == nil {
		return []*Client{c}
	}
	return members
}

// Spares are the nodes that are not in use, and are thought to be there.
func (c *Client) Spares() (spares []*Client) {
	for _, member := range *c.members.Load() {
		if member.URL() != c.URL() && !member.conn.presence.away.Load() {
			spares = append(spares, member)
		}
	}
	return spares
}

// NewMember makes a client for one node, which is held to the same chain as c.
func (c *Client) NewMember(o Options) *Client {
	member := New(o)
	if expected := c.expected.Load(); expected != nil {
		member.Expect(expected.firstBlock)
	}
	return member
}

// SetMembers replaces the clients that Nodes gives, and closes the old ones. A lone node needs none.
func (c *Client) SetMembers(members []*Client) {
	for _, old := range *c.members.Swap(&members) {
		old.Close()
	}
}
