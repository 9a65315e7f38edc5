package store

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"electrod/internal/chain"
	"electrod/internal/wait"
)

// Info is an index's format, and which chain it belongs to.
type Info struct {
	Format uint32
	// Migrated is false while Open has migration steps to run. Format is the new one from their start.
	Migrated bool
	Genesis  chain.BlockHash
	// FirstBlock tells apart chains with one genesis block, such as signets. It is nil until there is a block 1.
	FirstBlock *chain.BlockHash
	Tip        Tip
}

// OpenReadOnly opens the index as it stands, without its lock and without changing
// any file. It holds every file open, so that a running server can go on beside it.
func OpenReadOnly(ctx context.Context, dataDir string, o Options) (*Store, error) {
	o.OpenFiles = 0
	open := func() (*Store, error) { return openToRead(dataDir, o.withDefaults()) }
	return retryIfChanged(ctx, Dir(dataDir), open, (*Store).Close)
}

func openToRead(dataDir string, o Options) (*Store, error) {
	d, found, err := openConsistent(Dir(dataDir), o)
	if err != nil {
		return nil, err
	}
	if !found.Migrated {
		d.close()
		return nil, ErrNotMigrated
	}
	return newStoreOn(d, found, dataDir, o)
}

// Inspect checks that this build can use the index in dataDir, and describes it as Open
// would find it, without changing any file. The error is fs.ErrNotExist if there is no index.
func Inspect(ctx context.Context, dataDir string) (Info, error) {
	inspect := func() (Info, error) {
		found, err := preflight(Dir(dataDir), migrationSteps)
		return found.Info, err
	}
	return retryIfChanged(ctx, Dir(dataDir), inspect, func(Info) {})
}

// retryIfChanged repeats read until no server has flushed or compacted during it.
// Otherwise it may miss a table or a log that was deleted, and find a sound index damaged.
func retryIfChanged[T any](ctx context.Context, dir string, read func() (T, error), discard func(T)) (T, error) {
	const patience = 2 * time.Minute
	var none T
	deadline := time.Now().Add(patience)
	for time.Now().Before(deadline) {
		before := fileListing(dir)
		attempt, err := read()
		if fileListing(dir) == before {
			return attempt, err
		}
		if err == nil {
			discard(attempt)
		}
		if err := wait.Sleep(ctx, 20*time.Millisecond); err != nil {
			return none, err
		}
	}
	return none, fmt.Errorf("a running electrod keeps rewriting %s; try again once its first sync or fold is over", dir)
}

// fileListing changes whenever RocksDB replaces files: it names the logs, and the manifests with their sizes.
func fileListing(dir string) string {
	var text strings.Builder
	entries, _ := os.ReadDir(dir) // a failure is for the reading to report
	for _, entry := range entries {
		switch name := entry.Name(); {
		case isLog(name):
			fmt.Fprintln(&text, name)
		case strings.HasPrefix(name, "MANIFEST-"):
			if info, err := entry.Info(); err == nil {
				fmt.Fprintln(&text, name, info.Size())
			}
		}
	}
	return text.String()
}
