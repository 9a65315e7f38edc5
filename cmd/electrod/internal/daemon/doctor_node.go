package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/internal/status"
	"electrod/node"
)

// Subjects that only doctor looks into.
const (
	aboutNode         subject = "node"
	aboutCredentials  subject = "credentials"
	aboutNetwork      subject = "network"
	aboutVersion      subject = "version"
	aboutTransactions subject = "transactions"
	aboutREST         subject = "REST"
	aboutZMQ          subject = "ZMQ"
	aboutWebSocket    subject = "WebSocket"
)

// examineNode returns the size that the node's blocks will have, or 0 if it could not learn that.
func (d *Daemon) examineNode(ctx context.Context, c *checkup, firstBlock *chain.BlockHash) size.Bytes {
	at, err := d.node.Status(ctx)
	if err != nil {
		c.say(d.diagnose(ctx, err)...)
		return 0
	}
	c.say(aboutNode.fine("%s answers", d.node.URL()), aboutCredentials.fine("accepted"), judgeTip(at))
	if at.Syncing {
		c.say(aboutNode.warn("it is still syncing; electrod will follow it, and answer wallets once it is done"))
	}
	if err := d.examineUsableNode(ctx, c, firstBlock, at); err != nil {
		c.say(d.diagnose(ctx, err)...)
	}
	return at.Size
}

// examineUsableNode stops at the first error after which there is no sense in asking more.
func (d *Daemon) examineUsableNode(ctx context.Context, c *checkup, firstBlock *chain.BlockHash, at node.Status) error {
	settings, err := d.checkSettings(ctx, firstBlock)
	if err != nil {
		return err
	}
	c.say(aboutNetwork.fine("the node is on %s", d.config.Network.Name))
	c.say(settings...)

	calls, err := d.examineCalls(ctx)
	if err != nil {
		return err
	}
	c.say(calls...)
	block, err := d.checkBlock(ctx, at.Best)
	if err != nil {
		return err
	}
	c.say(block)

	features, err := d.node.Features(ctx)
	if err != nil {
		return err
	}
	version, implementation := d.examineVersion(ctx)
	c.say(version)
	c.say(d.examineTweaks(ctx, features)...)
	if implementation == node.Btcd {
		c.say(examineTransactions(features, implementation), d.examineWebSocket(ctx))
		return nil
	}
	files, filesAreUsable := d.examineBlockFiles(ctx)
	transactions := examineTransactions(features, implementation)
	if filesAreUsable {
		transactions = aboutTransactions.fine("read from the block files, so the node needs no txindex")
	}
	if features.PruneMode {
		transactions = d.examinePrunedTransactions(ctx)
	}
	c.say(files, transactions, examineREST(features, filesAreUsable), d.examineZMQ(ctx))
	return nil
}

// diagnose chooses advice by the cause of a call's failure.
func (d *Daemon) diagnose(ctx context.Context, err error) []status.Finding {
	switch node.FaultOf(err) {
	case node.Unauthorized:
		return []status.Finding{aboutNode.fine("%s answers", d.node.URL()), d.diagnoseCredentials(err)}
	case node.Unreachable:
		return []status.Finding{d.diagnoseConnection(err)}
	case node.WrongChain:
		return []status.Finding{aboutNetwork.fail(err)}
	case node.Forbidden:
		calls, probeErr := d.examineCalls(ctx) // to name all that it lacks at once
		if probeErr == nil && calls[0].Severity == status.Failure {
			return calls
		}
	}
	return []status.Finding{aboutNode.fail(err)}
}

func (d *Daemon) diagnoseCredentials(err error) status.Finding {
	finding := aboutCredentials.fail(d.hintAtCredentials(err))
	if d.config.Node.User == "" && slices.ContainsFunc(d.config.CookieFiles(), isForbiddenFile) {
		const rest = "# Also add electrod's user to the node's group, and chmod g+x each directory above the cookie."
		return withLines(finding, "rpccookieperms=group", rest)
	}
	return finding
}

func isForbiddenFile(path string) bool {
	_, err := os.ReadFile(path)
	return errors.Is(err, fs.ErrPermission)
}

func (d *Daemon) diagnoseConnection(err error) status.Finding {
	switch {
	case !errors.Is(err, syscall.ECONNREFUSED):
		return aboutNode.fail(err)
	case d.nodeIsLocal():
		return withLines(aboutNode.fail(err), "server=1")
	}
	return aboutNode.fail(fmt.Errorf("%w. A node answers other machines only with rpcbind and rpcallowip", err))
}

func (d *Daemon) nodeIsLocal() bool {
	address, err := url.Parse(d.node.URL())
	return err == nil && status.IsLoopback(address.Hostname())
}

// examineCalls gives the finding on the needed methods first.
func (d *Daemon) examineCalls(ctx context.Context) ([]status.Finding, error) {
	needed, err := d.checkCalls(ctx)
	if err != nil {
		return nil, err
	}
	findings := []status.Finding{needed}
	forbidden, err := d.node.ForbiddenAmong(ctx, node.OptionalMethods)
	if len(forbidden) > 0 {
		const text = "the node forbids %s, so electrod is slower or does less; %s"
		findings = append(findings, aboutCalls.advise(text, strings.Join(forbidden, ","), whitelistCure))
	}
	return findings, err
}

// examineVersion names no implementation if the node will not say what it runs.
func (d *Daemon) examineVersion(ctx context.Context) (status.Finding, node.Implementation) {
	software, err := d.node.Software(ctx)
	finding := aboutVersion.fine("%s", software)
	switch {
	case err != nil:
		finding = aboutVersion.warn("unknown, as %v", err)
	case software.TooOld():
		const text = "%s; electrod is written for %d and later, so upgrade the node"
		finding = aboutVersion.warn(text, software, node.OldestCore)
	case software.Implementation == node.Other:
		finding = aboutVersion.warn("%s; electrod is written for Bitcoin Core, Bitcoin Knots and btcd", software)
	}
	return finding, software.Implementation
}

func examineTransactions(features node.Features, implementation node.Implementation) status.Finding {
	const slow = "each one that a wallet loads costs the node a whole block"
	switch {
	case features.BlockPart:
		return aboutTransactions.fine("read by REST blockpart")
	case features.TxIndexSynced:
		return aboutTransactions.fine("read from the node's txindex")
	case features.TxIndex:
		return aboutTransactions.advise("%s, until it has built its txindex", slow)
	case implementation == node.Btcd:
		return aboutTransactions.advise("%s; start btcd with --txindex", slow)
	}
	advice := aboutTransactions.advise("%s; give it a txindex, or run Core 31 or later with rest=1", slow)
	return withLines(advice, "txindex=1")
}

// examinePrunedTransactions dials no peer.
func (d *Daemon) examinePrunedTransactions(ctx context.Context) status.Finding {
	if !d.fetcher.HasPrunedSource() {
		const text = "a wallet cannot load those of pruned blocks, unless electrod has saved them; %s"
		return aboutTransactions.advise(text, node.PruningCure)
	}
	if d.peers != nil {
		if err := d.peers.CheckRoutes(ctx); err != nil {
			return aboutTransactions.warn("those of pruned blocks cannot be fetched: %v", err)
		}
	}
	return aboutTransactions.fine("those of pruned blocks are fetched from elsewhere")
}

func (d *Daemon) examineWebSocket(ctx context.Context) status.Finding {
	if err := d.node.CheckWebSocket(ctx); err != nil {
		return aboutWebSocket.advise("cannot be used (%v), so btcd is polled; let any proxy in front of it pass /ws", err)
	}
	return aboutWebSocket.fine("btcd announces its blocks and transactions")
}

func examineREST(features node.Features, filesAreUsable bool) status.Finding {
	switch {
	case features.REST:
		return aboutREST.fine("on")
	case filesAreUsable:
		return aboutREST.fine("off, and the block files make up for it")
	}
	return withLines(aboutREST.advise("off, which makes the first sync several times slower"), "rest=1")
}

func (d *Daemon) examineZMQ(ctx context.Context) status.Finding {
	address, complete, err := d.node.ZMQEndpoint(ctx)
	if err != nil {
		return aboutZMQ.fail(err)
	}
	if !complete {
		return d.adviseOnZMQ(ctx)
	}
	if err := dialZMQ(ctx, address); err != nil {
		const cure = "set node.zmq, or have the node publish on an address that this machine can reach"
		return aboutZMQ.warn("%s cannot be reached (%v); %s", address, err, cure)
	}
	return aboutZMQ.fine("%s", address)
}

// dialZMQ tells what libzmq does not: whether anything listens there.
func dialZMQ(ctx context.Context, address string) error {
	network, target, _ := strings.Cut(address, "://")
	if network == "ipc" {
		network = "unix"
	}
	conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, network, target)
	if err != nil {
		return err
	}
	return conn.Close()
}

func (d *Daemon) adviseOnZMQ(ctx context.Context) status.Finding {
	const polled = "the node does not publish its mempool, so it is polled and wallets hear of payments later"
	inUse, offered, err := d.node.ZMQAddresses(ctx)
	switch {
	case err != nil:
		return aboutZMQ.fail(err)
	case !offered:
		return aboutZMQ.advise("%s; it was built without ZMQ, or forbids getzmqnotifications", polled)
	}
	lines := []string{"zmqpubsequence=" + safeZMQAddress(inUse, d.nodeIsLocal())}
	if len(inUse) == 0 {
		lines = append(lines, "# In place of any such line: if one zmqpub address is busy, the node publishes nothing.")
	}
	return withLines(aboutZMQ.advise("%s", polled), lines...)
}

// safeZMQAddress gives an address that the node can bind. If it cannot bind one, it silently drops all its topics,
// those that a Lightning node needs included. Topics share a socket only if its address is spelt alike.
func safeZMQAddress(inUse []string, local bool) string {
	for _, address := range inUse {
		parsed, err := url.Parse(address)
		if err == nil && parsed.Scheme == "tcp" && (local || !status.IsLoopback(parsed.Hostname())) {
			return address
		}
	}
	const firstPort = 28400 // clear of 28332 and those after it, which guides to Lightning hand out
	for port := firstPort; ; port++ {
		suffix := fmt.Sprint(":", port)
		taken := slices.ContainsFunc(inUse, func(address string) bool { return strings.HasSuffix(address, suffix) })
		switch {
		case taken:
		case !local:
			return "tcp://0.0.0.0" + suffix
		case !isBusy("127.0.0.1" + suffix):
			return "tcp://127.0.0.1" + suffix
		}
	}
}

func isBusy(address string) bool {
	listener, err := net.Listen("tcp", address)
	if err == nil {
		_ = listener.Close()
	}
	return errors.Is(err, syscall.EADDRINUSE)
}
