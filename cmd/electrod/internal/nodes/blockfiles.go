package nodes

import (
	"context"
	"path/filepath"
	"sync"

	"electrod/fetch/blockfiles"
)

// positionsFile is outside the index, and so in no snapshot: what it holds is true of one node only.
const positionsFile = "block-positions"

// OpenBlockFiles has the node's block files read from now on, unless that is turned off.
func (s *Set) OpenBlockFiles() {
	c := s.config
	dirs := c.BlocksDirs()
	if len(dirs) == 0 || s.BlockFiles() != nil {
		return
	}
	files := blockfiles.Open(blockfiles.Options{
		Dirs:    dirs,
		Chosen:  c.Node.BlocksDir != "",
		Network: c.Network,
		Saved:   filepath.Join(c.DataDir, positionsFile),
		Log:     s.log,
	})
	s.blockFiles.Store(files)
	s.Fetcher.UseLocalBlocks(files)
}

// ScanBlockFiles goes on in the background. It must follow the first sync, which scans as it reads.
func (s *Set) ScanBlockFiles(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var scan sync.WaitGroup
	if files := s.BlockFiles(); files != nil {
		scan.Go(func() { files.Run(ctx) })
	}
	return func() {
		cancel()
		scan.Wait()
	}
}

// BlockFiles is nil until they are opened, or if they are not to be read.
func (s *Set) BlockFiles() *blockfiles.Files { return s.blockFiles.Load() }
