package electrum

import "net/netip"

// Peers are the other servers that this one knows of.
type Peers interface {
	// HandOut gives the verified ones, in the form of server.peers.subscribe.
	HandOut() [][3]any
	// Suggest takes a server's features from itself, and reports whether they will be looked into.
	Suggest(features string, from netip.Addr) bool
}

func handleListPeers(r *Responder, _ *params) error {
	if r.Peers == nil {
		return r.out.json([]any{})
	}
	return r.out.json(r.Peers.HandOut())
}

func handleAddPeer(r *Responder, p *params) error {
	return r.out.json(r.Peers != nil && r.Peers.Suggest(p.values[0].Raw, r.conn.IP()))
}
