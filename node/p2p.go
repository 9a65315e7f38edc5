package node

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
)

// Route is how a node reaches the peers of one of its networks.
type Route struct {
	Name      string // "ipv4", "ipv6", "onion", "i2p" or "cjdns"
	Reachable bool
	Proxy     string // SOCKS5, as "host:port" or "unix:PATH" on the node's machine; empty if it dials directly
}

// Routes asks how the node reaches peers.
func (c *Client) Routes(ctx context.Context) ([]Route, error) {
	info, err := call[struct{ Networks []Route }](ctx, c, "getnetworkinfo")
	return info.Networks, err
}

// FullServices are those of a peer that keeps every block with its witnesses.
const FullServices = wire.SFNodeNetwork | wire.SFNodeWitness

// blake2bService marks a node of the chain that Bitcoin Knots has split off. It shares mainnet's magic and port.
const blake2bService wire.ServiceFlag = 1 << 28

// KnotsForkHeight is mainnet's first block that such a node lacks.
const KnotsForkHeight chain.Height = 961_632

// PeerAddresses gives a random sample of the peers that the node has heard of, as far as they claim FullServices.
func (c *Client) PeerAddresses(ctx context.Context) (addresses []string, err error) {
	const sample = 2000
	known, err := call[[]struct {
		Services wire.ServiceFlag
		Address  string
		Port     int
	}](ctx, c, "getnodeaddresses", sample)
	for _, peer := range known {
		if peer.Services&(FullServices|blake2bService) == FullServices {
			addresses = append(addresses, net.JoinHostPort(peer.Address, strconv.Itoa(peer.Port)))
		}
	}
	return addresses, err
}

// Magic gives the bytes that start the messages of the node's network. A signet makes its own from its challenge.
func (c *Client) Magic(ctx context.Context) (wire.BitcoinNet, error) {
	if c.network != chain.Signet {
		return c.network.Params.Net, nil
	}
	info, err := call[struct {
		Challenge hexBytes `json:"signet_challenge"`
	}](ctx, c, "getblockchaininfo")
	if info.Challenge == nil { // as before Core 29
		return c.network.Params.Net, err
	}
	digest := chainhash.DoubleHashRaw(func(w io.Writer) error { return wire.WriteVarBytes(w, 0, info.Challenge) })
	return wire.BitcoinNet(binary.LittleEndian.Uint32(digest[:])), nil
}

// PeerID is the node's number for one of its connections.
type PeerID int64

// PeersWith lists the node's peers that should have the block at a height, with its witnesses.
func (c *Client) PeersWith(ctx context.Context, height chain.Height) (ids []PeerID, err error) {
	peers, err := call[[]struct {
		ID       PeerID
		Services string
	}](ctx, c, "getpeerinfo")
	for _, peer := range peers {
		bits, _ := strconv.ParseUint(peer.Services, 16, 64) // none, if they cannot be read
		services := wire.ServiceFlag(bits)
		forked := services&blake2bService != 0 && height >= KnotsForkHeight
		if services&FullServices == FullServices && !forked {
			ids = append(ids, peer.ID)
		}
	}
	return ids, err
}

// ErrPeerGone means that the node is no longer connected to a peer.
var ErrPeerGone = errors.New("the node's peer has left")

// RequestBlock has the node ask a peer for a block, unless it has that. A request cannot be taken back.
func (c *Client) RequestBlock(ctx context.Context, hash chain.BlockHash, from PeerID) error {
	_, err := call[struct{}](ctx, c, "getblockfrompeer", hash, from)
	reason, _ := Rejection(err)
	switch {
	case reason == "Block already downloaded":
		return nil
	case hasCode(err, codeMisc):
		return fmt.Errorf("%w (%s)", ErrPeerGone, reason)
	}
	return err
}
