package health

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/internal/status"
	"electrod/node"
)

// Subjects that only doctor looks into.
const (
	aboutNode         status.Subject = "node"
	aboutCredentials  status.Subject = "credentials"
	aboutNetwork      status.Subject = "network"
	aboutVersion      status.Subject = "version"
	aboutTransactions status.Subject = "transactions"
	aboutREST         status.Subject = "REST"
	aboutZMQ          status.Subject = "ZMQ"
	aboutWebSocket    status.Subject = "WebSocket"
)

// checkNode returns the size that the node's blocks will have, or 0 if it could not learn that.
func (d *Doctor) checkNode(ctx context.Context, c *checkup, firstBlock *chain.BlockHash) size.Bytes {
	at, err := d.checks.nodes.Client.Status(ctx)
	if err != nil {
		c.say(d.diagnose(ctx, err)...)
		return 0
	}
	c.say(aboutNode.Fine("%s answers", d.checks.nodes.Client.URL()), aboutCredentials.Fine("accepted"), AssessTip(at))
	if at.Syncing {
		c.say(aboutNode.Warn("it is still syncing; electrod will follow it, and answer wallets once it is done"))
	}
	if err := d.checkUsableNode(ctx, c, firstBlock, at); err != nil {
		c.say(d.diagnose(ctx, err)...)
	}
	return at.Size
}

// checkUsableNode stops at the first error after which there is no sense in asking more.
func (d *Doctor) checkUsableNode(ctx context.Context, c *checkup, firstBlock *chain.BlockHash, at node.Status) error {
	settings, err := d.checks.settings(ctx, firstBlock)
	if err != nil {
		return err
	}
	c.say(aboutNetwork.Fine("the node is on %s", d.checks.config.Network.Name))
	c.say(settings...)

	calls, err := d.checkCalls(ctx)
	if err != nil {
		return err
	}
	c.say(calls...)
	block, err := d.checks.block(ctx, at.Best)
	if err != nil {
		return err
	}
	c.say(block)

	features, err := d.checks.nodes.Client.Features(ctx)
	if err != nil {
		return err
	}
	version, implementation := d.checkVersion(ctx)
	c.say(version)
	c.say(d.checkTweaks(ctx, features)...)
	if implementation == node.Btcd {
		c.say(assessTransactions(features, implementation), d.checkWebSocket(ctx))
		return nil
	}
	files, filesAreUsable := d.checkBlockFiles(ctx)
	transactions := assessTransactions(features, implementation)
	if filesAreUsable {
		transactions = aboutTransactions.Fine("read from the block files, so the node needs no txindex")
	}
	if features.PruneMode {
		transactions = d.checkPrunedTransactions(ctx)
	}
	c.say(files, transactions, assessREST(features, filesAreUsable), d.checkZMQ(ctx))
	return nil
}

// diagnose chooses advice by the cause of a call's failure.
func (d *Doctor) diagnose(ctx context.Context, err error) []status.Finding {
	switch node.FaultOf(err) {
	case node.Unauthorized:
		return []status.Finding{aboutNode.Fine("%s answers", d.checks.nodes.Client.URL()), d.diagnoseCredentials(err)}
	case node.Unreachable:
		return []status.Finding{d.diagnoseConnection(err)}
	case node.WrongChain:
		return []status.Finding{aboutNetwork.Fail(err)}
	case node.Forbidden:
		calls, probeErr := d.checkCalls(ctx) // to name all that it lacks at once
		if probeErr == nil && calls[0].Severity == status.Failure {
			return calls
		}
	}
	return []status.Finding{aboutNode.Fail(err)}
}

func (d *Doctor) diagnoseCredentials(err error) status.Finding {
	finding := aboutCredentials.Fail(d.checks.nodes.HintAtCredentials(err))
	if d.checks.config.Node.User == "" && slices.ContainsFunc(d.checks.config.CookieFiles(), isForbiddenFile) {
		const rest = "# Also add electrod's user to the node's group, and chmod g+x each directory above the cookie."
		return withLines(finding, "rpccookieperms=group", rest)
	}
	return finding
}

func isForbiddenFile(path string) bool {
	_, err := os.ReadFile(path)
	return errors.Is(err, fs.ErrPermission)
}

func (d *Doctor) diagnoseConnection(err error) status.Finding {
	switch {
	case !errors.Is(err, syscall.ECONNREFUSED):
		return aboutNode.Fail(err)
	case d.nodeIsLocal():
		return withLines(aboutNode.Fail(err), "server=1")
	}
	return aboutNode.Fail(fmt.Errorf("%w. A node answers other machines only with rpcbind and rpcallowip", err))
}

func (d *Doctor) nodeIsLocal() bool {
	address, err := url.Parse(d.checks.nodes.Client.URL())
	return err == nil && status.IsLoopback(address.Hostname())
}

// checkCalls gives the finding on the needed methods first.
func (d *Doctor) checkCalls(ctx context.Context) ([]status.Finding, error) {
	needed, err := d.checks.calls(ctx)
	if err != nil {
		return nil, err
	}
	findings := []status.Finding{needed}
	forbidden, err := d.checks.nodes.Client.ForbiddenAmong(ctx, node.OptionalMethods)
	if len(forbidden) > 0 {
		const text = "the node forbids %s, so electrod is slower or does less; %s"
		findings = append(findings, aboutCalls.Advise(text, strings.Join(forbidden, ","), whitelistCure))
	}
	return findings, err
}

// checkVersion names no implementation if the node will not say what it runs.
func (d *Doctor) checkVersion(ctx context.Context) (status.Finding, node.Implementation) {
	software, err := d.checks.nodes.Client.Software(ctx)
	finding := aboutVersion.Fine("%s", software)
	switch {
	case err != nil:
		finding = aboutVersion.Warn("unknown, as %v", err)
	case software.TooOld():
		const text = "%s; electrod is written for %d and later, so upgrade the node"
		finding = aboutVersion.Warn(text, software, node.OldestCore)
	case software.Implementation == node.Other:
		finding = aboutVersion.Warn("%s; electrod is written for Bitcoin Core, Bitcoin Knots and btcd", software)
	}
	return finding, software.Implementation
}

func assessTransactions(features node.Features, implementation node.Implementation) status.Finding {
	const slow = "each one that a wallet loads costs the node a whole block"
	switch {
	case features.BlockPart:
		return aboutTransactions.Fine("read by REST blockpart")
	case features.TxIndexSynced:
		return aboutTransactions.Fine("read from the node's txindex")
	case features.TxIndex:
		return aboutTransactions.Advise("%s, until it has built its txindex", slow)
	case implementation == node.Btcd:
		return aboutTransactions.Advise("%s; start btcd with --txindex", slow)
	}
	advice := aboutTransactions.Advise("%s; give it a txindex, or run Core 31 or later with rest=1", slow)
	return withLines(advice, "txindex=1")
}

// checkPrunedTransactions dials no peer.
func (d *Doctor) checkPrunedTransactions(ctx context.Context) status.Finding {
	if !d.checks.nodes.Fetcher.HasPrunedSource() {
		const text = "a wallet cannot load those of pruned blocks, unless electrod has saved them; %s"
		return aboutTransactions.Advise(text, node.PruningCure)
	}
	if d.checks.nodes.Peers != nil {
		if err := d.checks.nodes.Peers.CheckRoutes(ctx); err != nil {
			return aboutTransactions.Warn("those of pruned blocks cannot be fetched: %v", err)
		}
	}
	return aboutTransactions.Fine("those of pruned blocks are fetched from elsewhere")
}

func (d *Doctor) checkWebSocket(ctx context.Context) status.Finding {
	if err := d.checks.nodes.Client.Notifier().CheckWebSocket(ctx); err != nil {
		return aboutWebSocket.Advise("cannot be used (%v), so btcd is polled; let any proxy in front of it pass /ws", err)
	}
	return aboutWebSocket.Fine("btcd announces its blocks and transactions")
}

func assessREST(features node.Features, filesAreUsable bool) status.Finding {
	switch {
	case features.REST:
		return aboutREST.Fine("on")
	case filesAreUsable:
		return aboutREST.Fine("off, and the block files make up for it")
	}
	return withLines(aboutREST.Advise("off, which makes the first sync several times slower"), "rest=1")
}

const aboutFallback status.Subject = "fallback"

// checkFallbacks gives only warnings, since electrod works without them.
func (d *Doctor) checkFallbacks(ctx context.Context, firstBlock *chain.BlockHash) (findings []status.Finding) {
	for _, fallback := range d.checks.nodes.Client.Nodes()[1:] {
		at, err := CheckFallback(ctx, fallback, firstBlock)
		switch {
		case err != nil:
			findings = append(findings, aboutFallback.Warn("%v", err))
		case at.Syncing:
			findings = append(findings, aboutFallback.Warn("%s is still syncing, at height %d", fallback.URL(), at.Height))
		default:
			findings = append(findings, aboutFallback.Fine("%s answers, at height %d", fallback.URL(), at.Height))
		}
	}
	return findings
}
