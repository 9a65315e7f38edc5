package daemon

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"electrod/fetch/blockfiles"
)

// positionsFile is outside the index, and so in no snapshot: what it holds is true of one node only.
const positionsFile = "block-positions"

// openBlockFiles has the node's block files read from now on, unless that is turned off.
func (d *Daemon) openBlockFiles() {
	c := d.config
	dirs := c.BlocksDirs()
	if len(dirs) == 0 || d.blockFiles.Load() != nil {
		return
	}
	files := blockfiles.Open(blockfiles.Options{
		Dirs:    dirs,
		Chosen:  c.Node.BlocksDir != "",
		Network: c.Network,
		Saved:   filepath.Join(c.DataDir, positionsFile),
		Log:     d.log,
	})
	d.blockFiles.Store(files)
	d.fetcher.UseLocalBlocks(files)
}

// scanBlockFiles goes on in the background. It must follow the first sync, which scans as it reads.
func (d *Daemon) scanBlockFiles(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var scan sync.WaitGroup
	if files := d.blockFiles.Load(); files != nil {
		scan.Go(func() { files.Run(ctx) })
	}
	return func() {
		cancel()
		scan.Wait()
	}
}

func (d *Daemon) closeBlockFiles() {
	if files := d.blockFiles.Load(); files != nil {
		files.Close()
	}
}

func (d *Daemon) blockFilesStatus() string {
	if len(d.config.BlocksDirs()) == 0 {
		return "off"
	}
	files := d.blockFiles.Load()
	if files == nil {
		return "not looked for yet"
	}
	state := files.State()
	switch {
	case errors.Is(state.Problem, blockfiles.ErrNoFiles):
		return "not in use, as none were found"
	case state.Dir == "":
		return fmt.Sprintf("not in use: %v", state.Problem)
	case state.Problem != nil:
		return fmt.Sprintf("partly in use: %v", state.Problem)
	case state.Scanned < state.Files:
		return fmt.Sprintf("in use, from %s; %d of %d scanned", state.Dir, state.Scanned, state.Files)
	}
	return "in use, from " + state.Dir
}
