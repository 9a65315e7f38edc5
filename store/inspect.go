package store

import (
	"fmt"
	"os"
	"path/filepath"

	"electrod/internal/chain"
	"electrod/internal/disk"
)

// Found is which chain an index belongs to.
type Found struct {
	Genesis chain.BlockHash
	// FirstBlock tells apart chains with one genesis block, such as signets. It is nil until there is a block 1.
	FirstBlock *chain.BlockHash
	Tip        Tip
}

// Inspect checks that this build can use the index in dataDir, without changing
// any file. The error is fs.ErrNotExist if there is no index.
func Inspect(dataDir string) (found Found, err error) {
	dir := Dir(dataDir)
	if _, err := os.Stat(dir); err != nil {
		return found, err
	}
	foreign := fmt.Errorf("%w: %s holds something else; set another data_dir", ErrFormat, dir)
	if _, err := os.Stat(filepath.Join(dir, "CURRENT")); err != nil {
		return found, foreign
	}
	// The format row is read first and alone, since a later format may have other families.
	o := Options{Cache: disk.MiB, WriteBuffers: 8 * disk.MiB, BackgroundJobs: 1, OpenFiles: 64}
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
