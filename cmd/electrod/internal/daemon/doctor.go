package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"electrod/internal/disk"
	"electrod/internal/status"
	"electrod/sync/bulk"
)

// Subjects that only doctor looks into.
const (
	aboutConfig    subject = "config"
	aboutDataDir   subject = "data_dir"
	aboutFileLimit subject = "file limit"
	aboutServer    subject = "server"
)

// checkup prints findings, and counts those that would keep electrod from working.
type checkup struct {
	out      io.Writer
	failures int
}

var verdicts = map[status.Severity]string{
	status.Fine: "ok", status.Advice: "warn", status.Warning: "warn", status.Failure: "FAIL",
}

func (c *checkup) say(findings ...status.Finding) {
	for _, f := range findings {
		if f.Severity == status.Failure {
			c.failures++
		}
		_, _ = fmt.Fprintf(c.out, "%-5s %-12s %s\n", verdicts[f.Severity], f.Subject, status.Printable(f.Text))
		if len(f.Paste) > 0 {
			_, _ = fmt.Fprintf(c.out, "%19s%s:\n", "", f.PasteWhere)
		}
		for _, line := range f.Paste {
			_, _ = fmt.Fprintf(c.out, "%21s%s\n", "", status.Printable(line))
		}
	}
}

// AskServer gets the status of the electrod that is running with the same settings.
type AskServer func(context.Context) (status.Status, error)

// Doctor checks everything that electrod depends on, once, and changes nothing.
func (d *Daemon) Doctor(ctx context.Context, out io.Writer, askServer AskServer) error {
	defer d.closeNodes()
	c := &checkup{out: out}
	settings := d.config
	c.say(aboutConfig.fine("%s, with %s of memory and the index in %s",
		settings.Network.Name, settings.Memory, settings.DataDir))
	firstBlock, err := d.inspect(ctx)
	if err != nil {
		c.say(aboutIndex.fail(err))
	}
	nodeSize := d.examineNode(ctx, c, firstBlock)
	c.say(d.examineFallbacks(ctx, firstBlock)...)
	if err := checkWritable(d.nearestDir()); err != nil {
		c.say(aboutDataDir.fail(err))
	}
	inFirstSync := d.lacksIndex() || bulk.DiskUse(settings.DataDir) > 0
	c.say(d.checkDisk(nodeSize, inFirstSync), d.examineFileLimit(), d.examineCertificate())
	c.say(d.examineServer(ctx, askServer)...)
	if c.failures > 0 {
		return fmt.Errorf("%d of the checks failed", c.failures)
	}
	return nil
}

func (d *Daemon) examineFileLimit() status.Finding {
	const mainnetFiles = 1500 // with room to grow
	files := d.plan.store.OpenFiles
	clients := d.plan.clientDescriptors
	if files < mainnetFiles {
		const cure = "raise the limit with `ulimit -n 65536` or LimitNOFILE=65536"
		return aboutFileLimit.warn("this process may keep only %d of the index's files open, and %d clients; %s",
			files, clients, cure)
	}
	return aboutFileLimit.fine("room for %d clients", clients)
}

func (d *Daemon) examineCertificate() status.Finding {
	if !d.usesTLS() {
		return aboutCertificate.fine("not needed, as TLS is off")
	}
	err := d.certificate.Load()
	if errors.Is(err, fs.ErrNotExist) && d.config.TLS.CertFile == "" {
		return aboutCertificate.fine("a self-signed one will be made")
	}
	if err != nil {
		return aboutCertificate.fail(err)
	}
	finding, expired := d.checkCertificate()
	if expired {
		finding.Severity = status.Failure
	}
	return finding
}

// examineServer passes on what only a running server has met, such as one damaged block among a million.
func (d *Daemon) examineServer(ctx context.Context, askServer AskServer) (findings []status.Finding) {
	lock, err := disk.Lock(d.config.DataDir)
	if err == nil {
		_ = lock.Close()
	}
	if !errors.Is(err, disk.ErrLocked) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	s, err := askServer(ctx)
	if err != nil { // `electrod index` opens no port
		return []status.Finding{aboutServer.fine("an electrod is using data_dir, and does not answer at listen.http")}
	}
	for _, fault := range s.Faults {
		findings = append(findings, aboutServer.fail(errors.New(fault)))
	}
	if len(findings) == 0 {
		findings = append(findings, aboutServer.fine("it is running, and has met no lasting fault"))
	}
	return findings
}
