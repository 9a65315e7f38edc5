package node

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"electrod/internal/chain"
	"electrod/internal/wait"
)

// ThroughNode is the BlockFetcher that has the node ask its own peers, over its own connections.
type ThroughNode struct{ Client *Client }

// peerPatience is how long one of the node's peers has, before another is asked in its place.
const peerPatience = 10 * time.Second

var errNoFullPeer = errors.New("none of the node's peers keeps old blocks")

// Fetch implements BlockFetcher.
func (t ThroughNode) Fetch(ctx context.Context, hash chain.BlockHash, accept func(raw []byte) error) error {
	obstacle := errors.New("the node's peers are slow")
	for ctx.Err() == nil {
		peers, err := t.fullPeers(ctx)
		if err != nil && ctx.Err() == nil {
			return err
		}
		for _, id := range peers {
			raw, err := t.fromPeer(ctx, hash, id)
			switch {
			case raw != nil:
				return accept(raw)
			case hasCode(err, codeMisc): // the peer has just left
				obstacle = errors.New(err.Error()) // which is no fault of the node's
			case err != nil && ctx.Err() == nil:
				return err
			}
		}
		if len(peers) == 0 && ctx.Err() == nil {
			obstacle = errNoFullPeer
		}
		_ = wait.Sleep(ctx, retryPause) // the loop looks at ctx
	}
	return obstacle
}

// peerID is the node's number for one of its connections.
type peerID int64

// fullPeers lists those that keep every block with its witnesses, in random order.
func (t ThroughNode) fullPeers(ctx context.Context) (ids []peerID, err error) {
	peers, err := call[[]struct {
		ID            peerID
		ServicesNames []string
	}](ctx, t.Client, "getpeerinfo")
	for _, peer := range peers {
		if slices.Contains(peer.ServicesNames, "NETWORK") && slices.Contains(peer.ServicesNames, "WITNESS") {
			ids = append(ids, peer.ID)
		}
	}
	rand.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	return ids, err
}

// fromPeer gives nil if the block does not come in time.
func (t ThroughNode) fromPeer(ctx context.Context, hash chain.BlockHash, id peerID) ([]byte, error) {
	_, err := call[struct{}](ctx, t.Client, "getblockfrompeer", hash, id)
	reason, _ := Rejection(err)
	if err != nil && reason != "Block already downloaded" {
		return nil, err
	}
	const longestPause = 200 * time.Millisecond
	start := time.Now()
	for pause := 2 * time.Millisecond; time.Since(start) < peerPatience; pause = min(pause*3/2, longestPause) {
		if err := wait.Sleep(ctx, pause); err != nil {
			return nil, err
		}
		raw, err := t.Client.rawBlock(ctx, hash, nil)
		if FaultOf(err) != Pruned {
			return raw, err
		}
	}
	return nil, nil
}
