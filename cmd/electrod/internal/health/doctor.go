package health

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"electrod/internal/disk"
	"electrod/internal/status"
	"electrod/store"
	"electrod/sync/bulk"
)

// Subjects that only doctor looks into.
const (
	aboutConfig    status.Subject = "config"
	aboutDataDir   status.Subject = "data_dir"
	aboutFileLimit status.Subject = "file limit"
	aboutServer    status.Subject = "server"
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
type Doctor struct {
	checks     *Checks
	store      store.Options
	maxClients int // by the file descriptors that are left to them
}

// NewDoctor takes what a server would open the index with, and how many clients it would have descriptors for.
func NewDoctor(checks *Checks, options store.Options, maxClients int) *Doctor {
	return &Doctor{checks, options, maxClients}
}

// Run prints the findings, and fails if electrod would not work.
func (d *Doctor) Run(ctx context.Context, out io.Writer, askServer AskServer) error {
	c := &checkup{out: out}
	settings := d.checks.config
	c.say(aboutConfig.Fine("%s, with %s of memory and the index in %s",
		settings.Network.Name, settings.Memory, settings.DataDir))
	firstBlock, err := d.checks.dir.Inspect(ctx)
	if err != nil {
		c.say(aboutIndex.Fail(err))
	}
	nodeSize := d.checkNode(ctx, c, firstBlock)
	c.say(d.checkFallbacks(ctx, firstBlock)...)
	if err := d.checks.dir.CheckWritable(); err != nil {
		c.say(aboutDataDir.Fail(err))
	}
	inFirstSync := d.checks.dir.LacksIndex() || bulk.DiskUse(settings.DataDir) > 0
	c.say(d.checks.Disk(nodeSize, inFirstSync), d.checkFileLimit(), d.checkCertificate())
	c.say(d.checkServer(ctx, askServer)...)
	if c.failures > 0 {
		return fmt.Errorf("%d of the checks failed", c.failures)
	}
	return nil
}

func (d *Doctor) checkFileLimit() status.Finding {
	const mainnetFiles = 1500 // with room to grow
	files := d.store.OpenFiles
	clients := d.maxClients
	if files < mainnetFiles {
		const cure = "raise the limit with `ulimit -n 65536` or LimitNOFILE=65536"
		return aboutFileLimit.Warn("this process may keep only %d of the index's files open, and %d clients; %s",
			files, clients, cure)
	}
	return aboutFileLimit.Fine("room for %d clients", clients)
}

func (d *Doctor) checkCertificate() status.Finding {
	if !d.checks.config.UsesTLS() {
		return aboutCertificate.Fine("not needed, as TLS is off")
	}
	err := d.checks.keeper.Load()
	if errors.Is(err, fs.ErrNotExist) && d.checks.config.TLS.CertFile == "" {
		return aboutCertificate.Fine("a self-signed one will be made")
	}
	if err != nil {
		return aboutCertificate.Fail(err)
	}
	finding, expired := d.checks.certificate()
	if expired {
		finding.Severity = status.Failure
	}
	return finding
}

// checkServer passes on what only a running server has met, such as one damaged block among a million.
func (d *Doctor) checkServer(ctx context.Context, askServer AskServer) (findings []status.Finding) {
	lock, err := disk.Lock(d.checks.config.DataDir)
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
		return []status.Finding{aboutServer.Fine("an electrod is using data_dir, and does not answer at listen.http")}
	}
	for _, fault := range s.Faults {
		findings = append(findings, aboutServer.Fail(errors.New(fault)))
	}
	if len(findings) == 0 {
		findings = append(findings, aboutServer.Fine("it is running, and has met no lasting fault"))
	}
	return findings
}
