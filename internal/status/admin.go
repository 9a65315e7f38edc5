package status

import (
	"net/netip"
	"time"

	"electrod/internal/size"
)

// ClientID names a connection.
type ClientID uint64

// Client is an Electrum connection. It says nothing of the client's scripts.
type Client struct {
	ID            ClientID   `json:"id"`
	Address       netip.Addr `json:"address"`
	Transport     string     `json:"transport"` // "tcp", "tls", "ws" or "wss"
	Trusted       bool       `json:"trusted"`
	Wallet        string     `json:"wallet"`   // as the client gave it, so not to be trusted
	Protocol      string     `json:"protocol"` // "" until it has asked for something
	Seconds       int64      `json:"seconds"`
	Subscriptions int        `json:"subscriptions"`
	Received      size.Bytes `json:"bytes_received"`
	Sent          size.Bytes `json:"bytes_sent"`
	Work          float64    `json:"work_seconds"`
}

// Network is the client's address, or its IPv6 /64.
func (c Client) Network() netip.Prefix {
	return netip.PrefixFrom(c.Address, min(c.Address.BitLen(), 64)).Masked()
}

// Ban keeps a network out.
type Ban struct {
	Network netip.Prefix `json:"network"`
	Until   time.Time    `json:"until,omitzero"` // zero for ever
}

// IsOver reports whether the ban has run out.
func (b Ban) IsOver(now time.Time) bool { return !b.Until.IsZero() && !now.Before(b.Until) }

// Peer is another Electrum server. All of its text has come from strangers.
type Peer struct {
	Host     string `json:"host"`
	TCPPort  uint16 `json:"tcp_port,omitempty"`
	TLSPort  uint16 `json:"ssl_port,omitempty"`
	Verified bool   `json:"verified"`
	Problem  string `json:"problem,omitempty"` // at the last try
}
