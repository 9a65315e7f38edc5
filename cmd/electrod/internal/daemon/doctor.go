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

func (c *checkup) say(verdict, subject, format string, args ...any) {
	_, _ = fmt.Fprintf(c.out, "%-5s %-12s %s\n", verdict, subject, fmt.Sprintf(format, args...))
}

func (c *checkup) ok(subject, format string, args ...any)   { c.say("ok", subject, format, args...) }
func (c *checkup) warn(subject, format string, args ...any) { c.say("warn", subject, format, args...) }

func (c *checkup) fail(subject string, err error) {
	c.failures++
	c.say("FAIL", subject, "%v", err)
}

func (c *checkup) bitcoinConf(lines ...string) {
	_, _ = fmt.Fprintf(c.out, "%19sIn bitcoin.conf, and then restart the node:\n%21s%s\n", "", "", strings.Join(lines, fmt.Sprintf("\n%21s", "")))
}

// Doctor checks everything that electrod depends on, once, and changes nothing.
func (d *Daemon) Doctor(ctx context.Context, out io.Writer) error {
	defer d.node.Close()
	c := &checkup{out: out}
	c.ok("config", "%s, with %s of memory and the index in %s", d.config.Network.Name, d.config.Memory, d.config.DataDir)
	firstBlock, err := d.inspect(ctx)
	if err != nil {
		c.fail("index", err)
	}
	nodeSize, usable := d.examineNode(ctx, c, firstBlock)
	if usable {
		d.examineSpeed(ctx, c)
	}
	d.examineMachine(c, nodeSize)
	if c.failures > 0 {
		return fmt.Errorf("%d of the checks failed", c.failures)
	}
	return nil
}

func (d *Daemon) examineNode(ctx context.Context, c *checkup, firstBlock *chain.BlockHash) (length size.Bytes, usable bool) {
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

func (d *Daemon) examineSpeed(ctx context.Context, c *checkup) {
	if err := d.node.Block(ctx, d.config.Network.GenesisHash(), new(chain.Block)); err != nil {
		c.fail("REST", err)
	} else if d.node.Transport() == node.REST {
		c.ok("REST", "on")
	} else {
		c.warn("REST", "off, which makes the first sync several times slower")
		c.bitcoinConf("rest=1")
	}

	const line = "zmqpubsequence=tcp://127.0.0.1:28332"
	address, complete, err := d.node.ZMQEndpoint(ctx, d.config.Node.ZMQ)
	if err != nil {
		c.fail("ZMQ", err)
		return
	} else if !complete {
		c.warn("ZMQ", "the node does not publish its mempool, so it is polled and wallets hear of payments later")
		c.bitcoinConf(line)
		return
	}
	network, target, _ := strings.Cut(strings.Replace(address, "ipc://", "unix://", 1), "://")
	conn, err := net.DialTimeout(network, target, 5*time.Second)
	if err != nil {
		c.warn("ZMQ", "%s cannot be reached (%v); set node.zmq, or have the node publish on an address that this machine can reach", address, err)
		return
	}
	_ = conn.Close()
	c.ok("ZMQ", "%s", address)
}

func (d *Daemon) examineMachine(c *checkup, nodeSize size.Bytes) {
	need := size.GiB
	if d.lacksIndex() {
		need = max(need, bulk.PeakDisk(nodeSize))
	}
	if free := d.freeSpace(); free < need {
		c.warn("disk space", "%s is free and about %s is needed; free some, or move data_dir", free, need)
	} else {
		c.ok("disk space", "%s is free", free)
	}

	const mainnetFiles = 1500 // with room to grow
	if clients := d.plan.clientDescriptors; d.plan.store.OpenFiles < mainnetFiles {
		c.warn("file limit", "this process may keep only %d of the index's files open, and %d clients; raise the limit with `ulimit -n 65536` or LimitNOFILE=65536", d.plan.store.OpenFiles, clients)
	} else {
		c.ok("file limit", "room for %d clients", clients)
	}

	switch err := d.certificate.Load(); {
	case !d.usesTLS():
		c.ok("certificate", "not needed, as TLS is off")
	case errors.Is(err, fs.ErrNotExist) && d.config.TLS.CertFile == "":
		c.ok("certificate", "a self-signed one will be made")
	case err != nil:
		c.fail("certificate", err)
	case time.Until(d.certificate.Expiry()) < 0:
		c.fail("certificate", errors.New("it has expired; renew it"))
	case time.Until(d.certificate.Expiry()) < 14*24*time.Hour:
		c.warn("certificate", "it expires on %s; renew it", d.certificate.Expiry().Format(time.DateOnly))
	default:
		c.ok("certificate", "SHA-256 %s, valid until %s", d.certificate.Fingerprint(), d.certificate.Expiry().Format(time.DateOnly))
	}
}
