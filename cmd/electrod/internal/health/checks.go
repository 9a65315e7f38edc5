package health

import (
	"context"
	"errors"
	"strings"
	"time"

	"electrod/cmd/electrod/internal/config"
	"electrod/cmd/electrod/internal/datadir"
	"electrod/cmd/electrod/internal/nodes"
	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/internal/status"
	"electrod/internal/wait"
	"electrod/node"
	"electrod/server/certs"
	"electrod/sync/bulk"
)

// Checks are those that doctor makes once, and a server again and again.
type Checks struct {
	config *config.Config
	dir    *datadir.Dir
	nodes  *nodes.Set
	keeper *certs.Keeper
}

// NewChecks makes Checks.
func NewChecks(c *config.Config, dir *datadir.Dir, nodes *nodes.Set, certificate *certs.Keeper) *Checks {
	return &Checks{c, dir, nodes, certificate}
}

const (
	aboutCalls       status.Subject = "calls"
	aboutPruning     status.Subject = "pruning"
	aboutOldBlocks   status.Subject = "old blocks"
	aboutRelay       status.Subject = "relay"
	aboutPeers       status.Subject = "peers"
	aboutNodeTip     status.Subject = "node's tip"
	aboutDiskSpace   status.Subject = "disk space"
	aboutBlocks      status.Subject = "blocks"
	aboutCertificate status.Subject = "certificate"
	aboutIndex       status.Subject = "index"
)

// withLines adds what to put in bitcoin.conf.
func withLines(f status.Finding, lines ...string) status.Finding {
	f.PasteWhere = "In bitcoin.conf, and then restart the node"
	f.Paste = lines
	return f
}

// whitelistCure offers no line to paste: the node allows only what all of a user's rpcwhitelist lines share.
const whitelistCure = "add that to the rpcwhitelist line that bitcoin.conf already has, and restart the node"

// calls tries every method that serving needs.
func (c *Checks) calls(ctx context.Context) (status.Finding, error) {
	err := checkAllowed(ctx, c.nodes.Client, node.NeededMethods)
	if node.FaultOf(err) == node.Forbidden {
		return aboutCalls.Fail(err), nil
	}
	return aboutCalls.Fine("the node allows every method that serving needs"), err
}

// checkAllowed fails with a Forbidden fault that names all of the methods that a node's whitelist lacks.
func checkAllowed(ctx context.Context, n *node.Client, methods []string) error {
	forbidden, err := n.ForbiddenAmong(ctx, methods)
	if len(forbidden) == 0 {
		return err
	}
	list := strings.Join(forbidden, ",")
	return node.NewError(node.Forbidden, "the node at %s forbids %s; %s", n.URL(), list, whitelistCure)
}

// settings assesses how the node is set up. It fails if the node is away, or on the wrong chain.
func (c *Checks) settings(ctx context.Context, firstBlock *chain.BlockHash) ([]status.Finding, error) {
	if err := c.nodes.Client.Check(ctx, firstBlock); err != nil {
		return nil, err
	}
	features, err := c.nodes.Client.AskFeatures(ctx)
	if err != nil {
		return nil, err
	}
	pruning, err := c.pruning(ctx, features)
	if err != nil {
		return nil, err
	}
	return []status.Finding{pruning, assessOldBlocks(features), assessRelay(features), assessPeers(features)}, nil
}

func assessOldBlocks(features node.Features) status.Finding {
	if features.Gaps && features.PruneMode {
		return aboutOldBlocks.Warn("the node started from an assumeutxo snapshot, and prunes no old block until it has " +
			"them all, so it needs room for the whole chain; electrod goes on as the node downloads them")
	}
	if features.Gaps {
		return aboutOldBlocks.Warn("the node started from an assumeutxo snapshot, and still lacks old blocks; " +
			"electrod needs them, and goes on as the node downloads them")
	}
	return aboutOldBlocks.Fine("none are still to be downloaded")
}

func assessRelay(features node.Features) status.Finding {
	if features.BlocksOnly {
		return aboutRelay.Warn("the node takes only blocks from its peers, so wallets see no incoming payment until " +
			"it is mined, and get no fee estimate; remove blocksonly from bitcoin.conf and restart the node")
	}
	return aboutRelay.Fine("the node takes unconfirmed transactions")
}

func assessPeers(features node.Features) status.Finding {
	if features.Peerless {
		return aboutPeers.Warn("the node has no peers, so it hears of no block or payment, and broadcasts go nowhere; " +
			"check its network, and connect, proxy and onlynet in bitcoin.conf")
	}
	return aboutPeers.Fine("the node is not cut off")
}

// AssessTip warns of a node whose chain has stopped.
func AssessTip(at node.Status) status.Finding {
	if at.Stale && !at.Syncing {
		return aboutNodeTip.Warn("the node's last block is over a month old, so balances may lack payments; " +
			"give it peers, at best before the first sync ends, since later blocks are indexed more slowly")
	}
	return aboutNodeTip.Fine("at height %d", at.Height)
}

// Disk compares the free space with what the first sync has yet to take, or else with room to work in.
func (c *Checks) Disk(nodeSize size.Bytes, inFirstSync bool) status.Finding {
	need := size.GiB
	if inFirstSync {
		need = max(need, bulk.PeakDisk(nodeSize)-c.dir.UsedSpace())
	}
	free := c.dir.FreeSpace()
	if free < need {
		return aboutDiskSpace.Warn("data_dir has %s free, and needs about %s; free some space, or move it", free, need)
	}
	return aboutDiskSpace.Fine("%s is free", free)
}

// block fetches a block as for a wallet. It fails if the node is away.
func (c *Checks) block(ctx context.Context, hash chain.BlockHash) (status.Finding, error) {
	err := c.nodes.Fetcher.NodesBlock(ctx, hash, new(chain.Block))
	if node.FaultOf(err).Lasting() {
		return aboutBlocks.Fail(err), nil
	}
	return aboutBlocks.Fine("the node sends a sound one"), err
}

// certificate assesses the one that is loaded. A flaw is only a warning, as the plain port and some wallets
// still work.
func (c *Checks) certificate() (f status.Finding, expired bool) {
	flaw := c.keeper.Flaw()
	if flaw != nil {
		return aboutCertificate.Warn("%v", flaw), errors.Is(flaw, certs.ErrExpired)
	}
	return aboutCertificate.Fine("SHA-256 %s, valid until %s",
		c.keeper.Fingerprint(), c.keeper.Expiry().Format(time.DateOnly)), false
}

// CheckFallback fails unless a node is on the chain, and allows what serving needs.
func CheckFallback(ctx context.Context, fallback *node.Client, firstBlock *chain.BlockHash) (node.Status, error) {
	if err := fallback.Check(ctx, firstBlock); err != nil {
		return node.Status{}, err
	}
	if err := checkAllowed(ctx, fallback, node.NeededMethods); err != nil {
		return node.Status{}, err
	}
	return fallback.Status(ctx)
}

// WatchCertificate does nothing unless a port needs one.
func (c *Checks) WatchCertificate(ctx context.Context, troubles *status.Troubles) {
	for c.config.UsesTLS() {
		finding, _ := c.certificate()
		troubles.Report(finding)
		if err := wait.Sleep(ctx, recheckEvery); err != nil {
			return
		}
	}
}
