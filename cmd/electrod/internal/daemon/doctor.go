package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"strings"
	"time"
	"unicode"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/node"
	"electrod/sync/bulk"
)

// checkup prints findings, and counts those that would keep electrod from working.
type checkup struct {
	out      io.Writer
	failures int
}

// say keeps a finding to one line of plain text, since part of it may be the node's.
func (c *checkup) say(verdict, subject, format string, args ...any) {
	finding := strings.Map(printable, fmt.Sprintf(format, args...))
	_, _ = fmt.Fprintf(c.out, "%-5s %-12s %s\n", verdict, subject, finding)
}

func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return ' '
}

func (c *checkup) ok(subject, format string, args ...any)   { c.say("ok", subject, format, args...) }
func (c *checkup) warn(subject, format string, args ...any) { c.say("warn", subject, format, args...) }

func (c *checkup) fail(subject string, err error) {
	c.failures++
	c.say("FAIL", subject, "%v", err)
}

func (c *checkup) bitcoinConf(lines ...string) {
	_, _ = fmt.Fprintf(c.out, "%19sIn bitcoin.conf, and then restart the node:\n", "")
	for _, line := range lines {
		_, _ = fmt.Fprintf(c.out, "%21s%s\n", "", line)
	}
}

// Doctor checks everything that electrod depends on, once, and changes nothing.
func (d *Daemon) Doctor(ctx context.Context, out io.Writer) error {
	defer d.node.Close()
	c := &checkup{out: out}
	c.ok("config", "%s, with %s of memory and the index in %s",
		d.config.Network.Name, d.config.Memory, d.config.DataDir)
	firstBlock, err := d.inspect(ctx)
	if err != nil {
		c.fail("index", err)
	}
	nodeSize, usable := d.examineNode(ctx, c, firstBlock)
	if usable {
		if d.examineVersion(ctx, c) == node.Btcd {
			d.examineWebSocket(ctx, c)
		} else {
			d.examineBlockFiles(ctx, c)
			d.examineREST(ctx, c)
			d.examineZMQ(ctx, c)
		}
	}
	d.examineDisk(c, nodeSize)
	d.examineFileLimit(c)
	d.examineCertificate(c)
	if c.failures > 0 {
		return fmt.Errorf("%d of the checks failed", c.failures)
	}
	return nil
}

// examineNode returns the size of the node's blocks, and whether there is sense in asking it more.
func (d *Daemon) examineNode(ctx context.Context, c *checkup, firstBlock *chain.BlockHash) (size.Bytes, bool) {
	found, err := d.lookAtNode(ctx, firstBlock)
	switch node.FaultOf(err) {
	case 0:
	case node.Unauthorized:
		c.ok("node", "%s answers", d.node.URL())
		c.fail("credentials", err)
		c.bitcoinConf("rpccookieperms=group",
			"# If electrod runs as another user, add it to the node's group, and chmod g+x each directory above the cookie.")
		return 0, false
	case node.Unreachable:
		c.fail("node", err)
		c.bitcoinConf("server=1")
		return 0, false
	}
	if err != nil {
		c.fail("node", err)
		return 0, false
	}
	c.ok("node", "%s answers, at height %d", d.node.URL(), found.Height)
	c.ok("credentials", "accepted")
	if err := d.wrongChain(found); err != nil {
		c.fail("network", err)
		return 0, false
	}
	c.ok("network", "the node is on %s", d.config.Network.Name)
	if found.Pruned {
		c.fail("pruning", d.prunedError())
		c.bitcoinConf("prune=0")
	} else {
		c.ok("pruning", "the node keeps every block")
	}
	if found.Syncing {
		c.warn("node", "it is still syncing; electrod will follow it, and answer wallets once it is done")
	}
	return found.Size, true
}

// examineVersion returns nothing if the node will not say what it runs.
func (d *Daemon) examineVersion(ctx context.Context, c *checkup) node.Implementation {
	software, err := d.node.Software(ctx)
	switch {
	case err != nil:
		c.warn("version", "unknown, as %v", err)
	case software.TooOld():
		c.warn("version", "%s; electrod is written for %d and later, so upgrade the node", software, node.OldestCore)
	case software.Implementation == node.Other:
		c.warn("version", "%s; electrod is written for Bitcoin Core, Bitcoin Knots and btcd", software)
	default:
		c.ok("version", "%s", software)
	}
	return software.Implementation
}

func (d *Daemon) examineWebSocket(ctx context.Context, c *checkup) {
	if err := d.node.CheckWebSocket(ctx); err != nil {
		c.warn("WebSocket", "cannot be used (%v), so btcd is polled; let any proxy in front of it pass /ws", err)
		return
	}
	c.ok("WebSocket", "btcd announces its blocks and transactions")
}

func (d *Daemon) examineREST(ctx context.Context, c *checkup) {
	err := d.node.Block(ctx, d.config.Network.GenesisHash(), new(chain.Block))
	switch {
	case err != nil:
		c.fail("REST", err)
	case d.node.Transport() == node.REST:
		c.ok("REST", "on")
	default:
		c.warn("REST", "off, which makes the first sync several times slower")
		c.bitcoinConf("rest=1")
	}
}

func (d *Daemon) examineZMQ(ctx context.Context, c *checkup) {
	address, complete, err := d.node.ZMQEndpoint(ctx, d.config.Node.ZMQ)
	if err != nil {
		c.fail("ZMQ", err)
		return
	}
	if !complete {
		c.warn("ZMQ", "the node does not publish its mempool, so it is polled and wallets hear of payments later")
		c.bitcoinConf(node.ZMQSetting)
		return
	}
	network, target, _ := strings.Cut(address, "://")
	if network == "ipc" {
		network = "unix"
	}
	conn, err := net.DialTimeout(network, target, 5*time.Second)
	if err != nil {
		const cure = "set node.zmq, or have the node publish on an address that this machine can reach"
		c.warn("ZMQ", "%s cannot be reached (%v); %s", address, err, cure)
		return
	}
	_ = conn.Close()
	c.ok("ZMQ", "%s", address)
}

func (d *Daemon) examineDisk(c *checkup, nodeSize size.Bytes) {
	need := size.GiB
	if d.lacksIndex() {
		need = max(need, bulk.PeakDisk(nodeSize))
	}
	free := d.freeSpace()
	if free < need {
		c.warn("disk space", "%s is free and about %s is needed; free some, or move data_dir", free, need)
		return
	}
	c.ok("disk space", "%s is free", free)
}

func (d *Daemon) examineFileLimit(c *checkup) {
	const mainnetFiles = 1500 // with room to grow
	files := d.plan.store.OpenFiles
	clients := d.plan.clientDescriptors
	if files < mainnetFiles {
		const cure = "raise the limit with `ulimit -n 65536` or LimitNOFILE=65536"
		c.warn("file limit", "this process may keep only %d of the index's files open, and %d clients; %s",
			files, clients, cure)
		return
	}
	c.ok("file limit", "room for %d clients", clients)
}

func (d *Daemon) examineCertificate(c *checkup) {
	if !d.usesTLS() {
		c.ok("certificate", "not needed, as TLS is off")
		return
	}
	err := d.certificate.Load()
	if errors.Is(err, fs.ErrNotExist) && d.config.TLS.CertFile == "" {
		c.ok("certificate", "a self-signed one will be made")
		return
	}
	if err != nil {
		c.fail("certificate", err)
		return
	}
	expiry := d.certificate.Expiry()
	switch {
	case time.Until(expiry) < 0:
		c.fail("certificate", errors.New("it has expired; renew it"))
	case time.Until(expiry) < 14*24*time.Hour:
		c.warn("certificate", "it expires on %s; renew it", expiry.Format(time.DateOnly))
	default:
		c.ok("certificate", "SHA-256 %s, valid until %s", d.certificate.Fingerprint(), expiry.Format(time.DateOnly))
	}
}
