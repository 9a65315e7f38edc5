package store

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"electrod/internal/chain"
	"electrod/internal/size"
)

// Info is which chain an index belongs to.
type Info struct {
	Genesis chain.BlockHash
	// FirstBlock tells apart chains with one genesis block, such as signets. It is nil until there is a block 1.
	FirstBlock *chain.BlockHash
	Tip        Tip
}

// OpenReadOnly opens the index as it stands, without its lock and without changing
// any file. It holds every file open, so that a running server can go on beside it.
func OpenReadOnly(ctx context.Context, dataDir string, o Options) (*Store, error) {
	o.OpenFiles = 0
	return retryIfChanged(ctx, Dir(dataDir), func() (*Store, error) { return open(dataDir, o, readOnly) }, (*Store).Close)
}

// Inspect checks that this build can use the index in dataDir, without changing
// any file. The error is fs.ErrNotExist if there is no index.
func Inspect(ctx context.Context, dataDir string) (Info, error) {
	dir := Dir(dataDir)
	return retryIfChanged(ctx, dir, func() (Info, error) { return inspect(dir) }, func(Info) {})
}

// retryIfChanged repeats read until no server has flushed or compacted during it.
// Otherwise it may miss a table or a log that was deleted, and find a sound index damaged.
func retryIfChanged[T any](ctx context.Context, dir string, read func() (T, error), discard func(T)) (result T, err error) {
	const patience = 2 * time.Minute
	for start := time.Now(); time.Since(start) < patience; time.Sleep(20 * time.Millisecond) {
		before := generation(dir)
		attempt, err := read()
		if generation(dir) == before {
			return attempt, err
		} else if err == nil {
			discard(attempt)
		}
		if err := ctx.Err(); err != nil {
			return result, err
		}
	}
	return result, fmt.Errorf("a running electrod keeps rewriting %s; try again once its first sync or fold is over", dir)
}

// generation changes whenever RocksDB replaces files: it names the logs, and the manifests with their sizes.
func generation(dir string) string {
	var text strings.Builder
	entries, _ := os.ReadDir(dir) // a failure is for the reading to report
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".log") {
			fmt.Fprintln(&text, name)
		} else if strings.HasPrefix(name, "MANIFEST-") {
			if info, err := entry.Info(); err == nil {
				fmt.Fprintln(&text, name, info.Size())
			}
		}
	}
	return text.String()
}

func inspect(dir string) (found Info, err error) {
	if _, err := os.Stat(dir); err != nil {
		return found, err
	}
	foreign := fmt.Errorf("%w: %s holds something else; set another data_dir", ErrFormat, dir)
	if _, err := os.Stat(filepath.Join(dir, "CURRENT")); err != nil {
		return found, foreign
	}
	// The format row is read first and alone, since a later format may have other families.
	o := Options{Cache: size.MiB, WriteBuffers: 8 * size.MiB, BackgroundJobs: 1, OpenFiles: 64}
	err = withReader(dir, o, metaOnly, func(r *reader) error {
		if err := r.get(metaFamily, formatKey, func(row []byte) error {
			if row == nil {
				return foreign
			}
			return nil
		}); err != nil {
			return err
		}
		id, err := r.readIdentity(dir)
		if err != nil {
			return err
		}
		var st state
		err = r.getFixed(stateKey, &st)
		found.Genesis, found.Tip = id.Genesis, st.Tip
		return err
	})
	if err != nil {
		return found, err
	}
	err = withReader(dir, o, metaAndChain, func(r *reader) error {
		return r.get(chainFamily, headerKey(1), func(row []byte) error {
			if len(row) >= chain.HeaderSize {
				found.FirstBlock = new((*chain.Header)(row).Hash())
			}
			return nil
		})
	})
	return found, err
}

func withReader(dir string, o Options, mode openMode, use func(*reader) error) error {
	d, err := openDatabase(dir, o, mode)
	if err != nil {
		return fmt.Errorf("opening the index in %s: %w", dir, err)
	}
	defer d.close()
	r := d.newReader()
	defer r.release()
	return use(r)
}
