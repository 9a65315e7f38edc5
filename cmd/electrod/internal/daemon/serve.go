package daemon

import (
	"context"
	"errors"
	"sync"

	"electrod/cmd/electrod/internal/admin"
	"electrod/internal/progress"
	"electrod/internal/wait"
	"electrod/server/limits"
)

// Serve indexes, follows the node and answers wallets until ctx ends. The ports
// are open from the start, so that a wallet is told what electrod is waiting for.
func (d *Daemon) Serve(signalled context.Context, reloads Reloads) error {
	ctx, stop := context.WithCancel(context.WithoutCancel(signalled))
	defer stop()
	forgetSignal := context.AfterFunc(signalled, func() {
		d.drain(ctx)
		stop()
	})
	defer forgetSignal()
	err := d.run(ctx, func(ctx context.Context, tasks *sync.WaitGroup) error { return d.serve(ctx, tasks, reloads) })
	if errors.Is(err, context.Canceled) {
		d.log.Info("stopped")
		return nil
	}
	return err
}

// drain goes on serving for a while with /readyz failing, so that a proxy can send new wallets elsewhere.
func (d *Daemon) drain(ctx context.Context) {
	pause := d.config().Listen.Drain
	if pause == 0 || d.ready() != nil {
		return
	}
	d.draining.Store(true)
	d.log.Info("draining before stopping", "for", pause)
	_ = wait.Sleep(ctx, pause)
}

func (d *Daemon) serve(ctx context.Context, tasks *sync.WaitGroup, reloads Reloads) error {
	if d.config().Index.SilentPayments {
		if err := forbidCoreDumps(); err != nil {
			return err
		}
	}
	// A second electrod is told of the directory, not of the ports that it would also find busy.
	if err := d.dir.Lock(); err != nil {
		return err
	}
	if err := d.loadConfiguredCertificate(); err != nil {
		return err
	}
	services := d.newServices()
	d.limiter = limits.New(d.limitsConfig(d.config()), d.log)
	bans, err := admin.OpenBans(d.config().DataDir, d.limiter.SetBans)
	if err != nil {
		return err
	}
	if err := d.listen(ctx, tasks, services); err != nil {
		return err
	}
	tasks.Go(func() { d.watchdog.Run(ctx, d.activity, d.troubles) })
	tasks.Go(func() { d.notifySystemd(ctx) })
	tasks.Go(func() { d.verdict.WatchNode(ctx) })
	tasks.Go(func() { d.verdict.WatchStaleness(ctx, d.server.DropAll) })
	reloader := &reloader{Daemon: d, Reloads: reloads, services: services}
	tasks.Go(func() { reloader.run(ctx) })

	// Nothing is put in the data directory until it is known to be this chain's.
	takeCommands := func() { tasks.Go(func() { d.serveAdmin(ctx, reloader, bans) }) }
	if err := d.openToServe(ctx, tasks, takeCommands); err != nil {
		return err
	}
	if err := d.saved.open(ctx, tasks, d.store, d.server); err != nil {
		return err
	}
	tasks.Go(func() { d.nodeWatcher.Run(ctx, d.store) })
	d.managePruning(ctx, tasks)
	d.buildTweaks(ctx, tasks)
	follower, err := d.firstSync(ctx)
	if err != nil {
		return err
	}
	d.nodes.ExpectChainOf(d.store)
	d.follower.Store(follower)
	stopScan := d.nodes.ScanBlockFiles(ctx)
	defer stopScan()
	d.attachFollower(ctx, tasks, services, follower)
	tasks.Go(func() { d.store.RunFilters(ctx) })
	tasks.Go(func() { d.keepFolding(ctx) })
	tasks.Go(func() { d.nodes.Client.Notifier().Watch(ctx, d.log, follower.Deliver) })
	return d.dir.RetryWhenFull(ctx, follower.Run)
}

// openToServe is open, except that an index that is there does not wait for a node that is away.
//
// Wallets then get headers and nothing more. The index may be weeks behind and the mempool is unknown, so a balance
// or a history could lack payments, and the protocol has no way to say so.
func (d *Daemon) openToServe(ctx context.Context, tasks *sync.WaitGroup, onOpen func()) error {
	firstBlock, err := d.dir.Inspect(ctx)
	if err != nil {
		return err
	}
	early := firstBlock != nil && d.nodes.IsAway(ctx)
	if early {
		if err := d.serveHeaders(ctx, tasks, onOpen); err != nil {
			return err
		}
	}
	if err := d.nodes.Connect(ctx, firstBlock); err != nil {
		return err
	}
	if err := d.nodes.RefuseGap(ctx); err != nil || early {
		return err
	}
	return d.serveHeaders(ctx, tasks, onOpen)
}

func (d *Daemon) serveHeaders(ctx context.Context, tasks *sync.WaitGroup, onOpen func()) error {
	if err := d.openIndex(ctx); err != nil {
		return err
	}
	d.metrics.MustRegister(filterMetrics{d.store})
	if err := d.loadSelfSignedCertificate(ctx); err != nil {
		return err
	}
	tasks.Go(func() { d.checks.WatchCertificate(ctx, d.troubles) })
	height := d.store.Tip().Height
	d.progress.Set(progress.Work{Phase: progress.Connecting, Height: height, Target: height})
	d.publishHeaders()
	onOpen()
	return nil
}

func (d *Daemon) serveAdmin(ctx context.Context, r *reloader, bans *admin.Bans) {
	commands := admin.Server{Clients: d.server.Clients, Limiter: d.limiter, Bans: bans, Reload: r.reload, Log: d.log}
	commands.Status = d.reporter().status
	if r.services.peers != nil {
		commands.Peers = r.services.peers.List
	}
	commands.Checkpoint = d.checkpoint
	listener, err := admin.Listen(d.dir.File())
	if err != nil {
		d.log.Warn("admin commands cannot be taken, nor snapshots until electrod is stopped", "reason", err)
		return
	}
	commands.Serve(ctx, listener, d.config().DataDir)
}

func (d *Daemon) checkpoint() (dir string, err error) {
	if d.follower.Load() == nil {
		return "", admin.NoCheckpointsYet(d.config().DataDir)
	}
	return d.store.Checkpoint()
}
