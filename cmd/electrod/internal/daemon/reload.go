package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"electrod/cmd/electrod/internal/admin"
	"electrod/cmd/electrod/internal/config"
	"electrod/cmd/electrod/internal/health"
	"electrod/cmd/electrod/internal/nodes"
	"electrod/internal/status"
	"electrod/node"
	"electrod/server/certs"
)

const aboutReload status.Subject = "reload"

// Reloads says when the settings are read again, and how.
type Reloads struct {
	Signals <-chan os.Signal
	Load    func() (*config.Config, error)
}

// reloader changes the settings of a server that is running.
type reloader struct {
	*Daemon
	Reloads
	services *services
	mu       sync.Mutex // held for a whole reload
}

// run also takes up a public name once its file has been written.
func (r *reloader) run(ctx context.Context) {
	const readNamesEvery = 10 * time.Second
	for {
		select {
		case <-r.Signals:
			_, _ = r.reload(ctx) // which logs what came of it
		case <-time.After(readNamesEvery):
			r.mu.Lock()
			r.services.electrum.Apply(protocolSettings(r.config()))
			r.mu.Unlock()
		case <-ctx.Done():
			return
		}
	}
}

func (r *reloader) reload(ctx context.Context) (admin.Reloaded, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	result, err := r.tryReload(ctx)
	switch {
	case err != nil:
		err = fmt.Errorf("nothing was reloaded: %w", err)
		r.log.Error(err.Error())
		r.troubles.Report(aboutReload.Warn("the settings in use are not those of the file; electrod reload says why"))
		return result, err
	case result.NeedRestart != nil:
		r.troubles.Report(aboutReload.Warn("a restart is needed to change %s", strings.Join(result.NeedRestart, ", ")))
	default:
		r.troubles.Report(aboutReload.Fine("the settings are those of the file"))
	}
	r.log.Info("reloaded the settings", "changed", strings.Join(result.Changed, ","),
		"need_restart", strings.Join(result.NeedRestart, ","))
	return result, nil
}

// tryReload checks all that can fail before it changes anything.
func (r *reloader) tryReload(ctx context.Context) (result admin.Reloaded, err error) {
	next, err := r.Load()
	if err != nil {
		return result, err
	}
	for _, key := range r.config().Changes(next) {
		if r.config().CanReload(key) {
			result.Changed = append(result.Changed, key)
		} else {
			result.NeedRestart = append(result.NeedRestart, key)
		}
	}
	if next.Network != r.config().Network { // the node's default port and cookie go by it
		return result, errors.New("a restart is needed to change network")
	}
	next = r.config().Reloaded(next)

	useCertificate, err := r.prepareCertificate(next, slices.ContainsFunc(result.Changed, isTLSKey))
	if err != nil {
		return result, err
	}
	if slices.ContainsFunc(result.Changed, config.IsNodeAccess) {
		if err := r.nodes.Failover.Replace(ctx, nodes.Options(next), checkNewNode); err != nil {
			return result, err
		}
	}
	useCertificate()
	r.apply(next)
	return result, nil
}

func (r *reloader) apply(c *config.Config) {
	r.settings.Store(c)
	r.logLevel.Set(c.Log.Level)
	r.limiter.Apply(r.limitsConfig(c))
	r.server.Apply(serverConfig(c))
	r.web.Apply(r.webConfig(c, r.services))
	r.services.electrum.Apply(protocolSettings(c))
	for _, warning := range c.Warnings {
		r.log.Warn(warning)
	}
}

func (r *reloader) prepareCertificate(c *config.Config, isAnother bool) (use func(), err error) {
	selfSigned := c.TLS.CertFile == ""
	if !r.config().UsesTLS() || (selfSigned && !isAnother) {
		return func() {}, nil
	}
	certFile, keyFile := c.CertificateFiles()
	if selfSigned {
		if err := certs.EnsureSelfSigned(certFile, keyFile); err != nil {
			return nil, err
		}
	}
	_, err = certs.ReadPair(certFile, keyFile)
	return func() { r.certificate.Use(certFile, keyFile) }, err
}

// checkNewNode leaves it to the failover to compare the node's blocks with the index's.
func checkNewNode(ctx context.Context, n *node.Client) error {
	_, err := health.CheckFallback(ctx, n, nil)
	return err
}

func isTLSKey(key string) bool { return strings.HasPrefix(key, "tls.") }
