package daemon

import (
	"context"
	"io"
	"sync"

	"electrod/cmd/electrod/internal/health"
	"electrod/cmd/electrod/internal/maintain"
)

// The commands in this file are other packages' work.

// Doctor checks everything that electrod depends on.
func (d *Daemon) Doctor(ctx context.Context, out io.Writer, askServer health.AskServer) error {
	defer d.close()
	return health.NewDoctor(d.checks, d.plan.store, d.plan.clientDescriptors).Run(ctx, out, askServer)
}

func (d *Daemon) maintainer() *maintain.Maintainer {
	return &maintain.Maintainer{
		Config: d.config(), Dir: d.dir, Nodes: d.nodes, StoreOptions: d.storeOptions(), Progress: &d.progress, Log: d.log,
	}
}

// Verify checks the index.
func (d *Daemon) Verify(ctx context.Context, sample int, out io.Writer) error {
	return d.run(ctx, func(ctx context.Context, _ *sync.WaitGroup) error {
		return d.maintainer().Verify(ctx, sample, out)
	})
}

// Snapshot copies the index into dir.
func (d *Daemon) Snapshot(ctx context.Context, dir string, withCertificate bool) error {
	return d.run(ctx, func(ctx context.Context, _ *sync.WaitGroup) error {
		return d.maintainer().Snapshot(ctx, dir, withCertificate)
	})
}

// Restore makes the snapshot in dir the index, and brings it to the node's tip.
func (d *Daemon) Restore(ctx context.Context, dir string) error {
	return d.run(ctx, func(ctx context.Context, tasks *sync.WaitGroup) error {
		if err := d.maintainer().Restore(ctx, dir); err != nil {
			return err
		}
		return d.index(ctx, tasks)
	})
}

// DropIndex deletes an optional index.
func (d *Daemon) DropIndex(ctx context.Context, name string) error {
	return d.run(ctx, func(ctx context.Context, _ *sync.WaitGroup) error { return d.maintainer().DropIndex(ctx, name) })
}
