package daemon

// The checks in this file are those that doctor makes once, and a server again and again.

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/internal/status"
	"electrod/node"
	"electrod/server/certs"
	"electrod/store"
	"electrod/sync/bulk"
)

// subject is what a check is about. A later finding on a subject replaces an earlier one.
type subject string

const (
	aboutCalls       subject = "calls"
	aboutPruning     subject = "pruning"
	aboutOldBlocks   subject = "old blocks"
	aboutRelay       subject = "relay"
	aboutPeers       subject = "peers"
	aboutNodeTip     subject = "node's tip"
	aboutDiskSpace   subject = "disk space"
	aboutBlocks      subject = "blocks"
	aboutCertificate subject = "certificate"
	aboutIndex       subject = "index"
	aboutFold        subject = "fold"
)

func (s subject) found(severity status.Severity, format string, args ...any) status.Finding {
	return status.Finding{Subject: string(s), Severity: severity, Text: fmt.Sprintf(format, args...)}
}

func (s subject) fine(format string, args ...any) status.Finding {
	return s.found(status.Fine, format, args...)
}

func (s subject) advise(format string, args ...any) status.Finding {
	return s.found(status.Advice, format, args...)
}

func (s subject) warn(format string, args ...any) status.Finding {
	return s.found(status.Warning, format, args...)
}

func (s subject) fail(err error) status.Finding { return s.found(status.Failure, "%v", err) }

// withLines adds what to put in bitcoin.conf.
func withLines(f status.Finding, lines ...string) status.Finding {
	f.PasteWhere = "In bitcoin.conf, and then restart the node"
	f.Paste = lines
	return f
}

// whitelistCure offers no line to paste: the node allows only what all of a user's rpcwhitelist lines share.
const whitelistCure = "add that to the rpcwhitelist line that bitcoin.conf already has, and restart the node"

// checkCalls tries every method that serving needs.
func (d *Daemon) checkCalls(ctx context.Context) (status.Finding, error) {
	err := checkAllowed(ctx, d.node, node.NeededMethods)
	if node.FaultOf(err) == node.Forbidden {
		return aboutCalls.fail(err), nil
	}
	return aboutCalls.fine("the node allows every method that serving needs"), err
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

// checkSettings judges how the node is set up. It fails if the node is away, or on the wrong chain.
func (d *Daemon) checkSettings(ctx context.Context, firstBlock *chain.BlockHash) ([]status.Finding, error) {
	if err := d.node.Check(ctx, firstBlock); err != nil {
		return nil, err
	}
	features, err := d.node.AskFeatures(ctx)
	if err != nil {
		return nil, err
	}
	pruning, err := d.checkPruning(ctx, features)
	if err != nil {
		return nil, err
	}
	return []status.Finding{pruning, judgeOldBlocks(features), judgeRelay(features), judgePeers(features)}, nil
}

func judgeOldBlocks(features node.Features) status.Finding {
	if features.Gaps && features.PruneMode {
		return aboutOldBlocks.warn("the node started from an assumeutxo snapshot, and prunes no old block until it has " +
			"them all, so it needs room for the whole chain; electrod goes on as the node downloads them")
	}
	if features.Gaps {
		return aboutOldBlocks.warn("the node started from an assumeutxo snapshot, and still lacks old blocks; " +
			"electrod needs them, and goes on as the node downloads them")
	}
	return aboutOldBlocks.fine("none are still to be downloaded")
}

func judgeRelay(features node.Features) status.Finding {
	if features.BlocksOnly {
		return aboutRelay.warn("the node takes only blocks from its peers, so wallets see no incoming payment until " +
			"it is mined, and get no fee estimate; remove blocksonly from bitcoin.conf and restart the node")
	}
	return aboutRelay.fine("the node takes unconfirmed transactions")
}

func judgePeers(features node.Features) status.Finding {
	if features.Peerless {
		return aboutPeers.warn("the node has no peers, so it hears of no block or payment, and broadcasts go nowhere; " +
			"check its network, and connect, proxy and onlynet in bitcoin.conf")
	}
	return aboutPeers.fine("the node is not cut off")
}

func judgeTip(at node.Status) status.Finding {
	if at.Stale && !at.Syncing {
		return aboutNodeTip.warn("the node's last block is over a month old, so balances may lack payments; " +
			"give it peers, at best before the first sync ends, since later blocks are indexed more slowly")
	}
	return aboutNodeTip.fine("at height %d", at.Height)
}

// checkDisk compares the free space with what the first sync has yet to take, or else with room to work in.
func (d *Daemon) checkDisk(nodeSize size.Bytes, inFirstSync bool) status.Finding {
	need := size.GiB
	if inFirstSync {
		need = max(need, bulk.PeakDisk(nodeSize)-d.usedSpace())
	}
	free := d.freeSpace()
	if free < need {
		return aboutDiskSpace.warn("data_dir has %s free, and needs about %s; free some space, or move it", free, need)
	}
	return aboutDiskSpace.fine("%s is free", free)
}

// checkBlock fetches a block as for a wallet. It fails if the node is away.
func (d *Daemon) checkBlock(ctx context.Context, hash chain.BlockHash) (status.Finding, error) {
	err := d.fetcher.NodesBlock(ctx, hash, new(chain.Block))
	if node.FaultOf(err).Lasting() {
		return aboutBlocks.fail(err), nil
	}
	return aboutBlocks.fine("the node sends a sound one"), err
}

// checkCertificate judges the one that is loaded. A flaw is only a warning, as the plain port and some wallets
// still work.
func (d *Daemon) checkCertificate() (f status.Finding, expired bool) {
	flaw := d.certificate.Flaw()
	if flaw != nil {
		return aboutCertificate.warn("%v", flaw), errors.Is(flaw, certs.ErrExpired)
	}
	return aboutCertificate.fine("SHA-256 %s, valid until %s",
		d.certificate.Fingerprint(), d.certificate.Expiry().Format(time.DateOnly)), false
}

// reportDamage keeps electrod unready until it is restarted, since damage does not heal.
func (d *Daemon) reportDamage(err error) { d.troubles.Report(aboutIndex.fail(d.adviseOnDamage(err))) }

// reportFold takes the outcome of a fold.
func (d *Daemon) reportFold(err error) {
	switch {
	case err == nil:
		d.troubles.Report(aboutFold.fine("done"))
	case errors.Is(err, store.ErrDamaged):
		d.reportDamage(err)
	default:
		d.troubles.Report(aboutFold.warn("the fold has stopped, and will be tried again in an hour: %v", err))
	}
}
