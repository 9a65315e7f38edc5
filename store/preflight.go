package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/internal/size"
)

// An index is checked read-only. Opening it to write would make damage permanent: RocksDB
// then flushes whatever it replayed, and deletes the tables that the MANIFEST does not name.

// indexInfo describes an index whose families all stand at one commit.
type indexInfo struct {
	Info
	identity     identity
	migration    migrationCursor
	stamps       stamps    // nil in format 1
	needsRebuild familySet // the rebuildable families that do not stand there
	logFault     error     // why the logs had to be left out, or nil
}

// judgingOptions are enough for reading a few rows.
var judgingOptions = Options{Cache: size.MiB, WriteBuffers: 8 * size.MiB, BackgroundJobs: 1, OpenFiles: 64}

// preflight changes no file.
func preflight(dir string, steps []migrationStep) (indexInfo, error) {
	o := judgingOptions
	o.steps = steps
	d, found, err := openConsistent(dir, o)
	if err == nil {
		d.close()
	}
	return found, err
}

// openConsistent opens the index read-only at a whole state: with its logs if they lead to one, or else without them.
func openConsistent(dir string, o Options) (*database, indexInfo, error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, indexInfo{}, err
	}
	if _, err := os.Stat(filepath.Join(dir, "CURRENT")); errors.Is(err, fs.ErrNotExist) {
		return nil, indexInfo{}, lacks(dir, "CURRENT file")
	}
	d, found, fault := openExamined(dir, o, readOnly)
	if fault == nil || errors.Is(fault, ErrFormat) {
		return d, found, fault
	}
	// A later format may have families that this build cannot open.
	if err := checkFormatAlone(dir); errors.Is(err, ErrFormat) {
		return nil, indexInfo{}, err
	}
	if !errors.Is(fault, ErrDamaged) && !strings.Contains(fault.Error(), "Input/output error") {
		return nil, indexInfo{}, fault
	}
	d, found, err := openExamined(dir, o, withoutLogs)
	if err != nil {
		return nil, indexInfo{}, fault
	}
	found.logFault = fault
	return d, found, nil
}

func openExamined(dir string, o Options, mode openMode) (*database, indexInfo, error) {
	d, err := openDatabase(dir, o, mode)
	if err != nil {
		return nil, indexInfo{}, fmt.Errorf("opening the index in %s: %w", dir, err)
	}
	r := d.newReader()
	found, err := r.readInfo(dir, o.steps)
	r.release()
	if err == nil && !mode.writes() {
		err = d.checkTablesExist(dir)
	}
	if err != nil {
		d.close()
		return nil, indexInfo{}, err
	}
	return d, found, nil
}

func checkFormatAlone(dir string) error {
	d, err := openDatabase(dir, judgingOptions, metaOnly)
	if err != nil {
		return err
	}
	defer d.close()
	r := d.newReader()
	defer r.release()
	_, err = r.readFormat(dir)
	return err
}

// checkTablesExist finds a MANIFEST that is cut back to tables since deleted. RocksDB 11 looks only at those it opens.
func (d *database) checkTablesExist(dir string) error {
	for _, table := range d.db.GetLiveFilesMetaData() {
		path := filepath.Join(dir, table.Name)
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return damaged("%s is missing", path)
		}
	}
	return nil
}

// readFormat refuses a format that it does not know.
func (r *reader) readFormat(dir string) (format uint32, err error) {
	found, err := r.holds(metaFamily, formatKey)
	if err != nil {
		return 0, err
	}
	if !found {
		return 0, lacks(dir, "format row")
	}
	if err := r.getFixed(formatKey, &format); err != nil {
		return 0, err
	}
	return format, CheckFormat(dir, format)
}

// lacks is the error for a directory without something that every index has. RocksDB's
// record of its options tells a damaged index from another program's files.
func lacks(dir, what string) error {
	entries, _ := os.ReadDir(dir) // what cannot be read is not known to be an index
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), "OPTIONS-") {
			continue
		}
		text, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		if bytes.Contains(text, []byte(`[CFOptions "recent"]`)) {
			return damaged("%s has lost its %s", dir, what)
		}
	}
	return fmt.Errorf("%w: %s holds something else; set another data_dir", ErrFormat, dir)
}

// readInfo reads the format first, since a later one may give any other row another meaning.
func (r *reader) readInfo(dir string, steps []migrationStep) (found indexInfo, err error) {
	found.Format, err = r.readFormat(dir)
	if err != nil {
		return found, err
	}
	if found.Format == 1 {
		err = r.checkFormat1Tip()
	} else {
		err = r.checkFamilies(dir, steps, &found)
	}
	if err != nil {
		return found, err
	}
	found.Migrated = found.Format == FormatVersion && int(found.migration.Step) == len(steps)
	found.identity, err = r.readIdentity()
	if err != nil {
		return found, err
	}
	found.Genesis = found.identity.Genesis

	st, err := r.readState(found.Format)
	if err != nil {
		return found, err
	}
	found.Tip = st.Tip
	err = r.get(r.headerHome(), headerKey(1), func(row []byte) error {
		if len(row) >= chain.HeaderSize {
			found.FirstBlock = new((*chain.Header)(row).Hash())
		}
		return nil
	})
	return found, err
}

func (r *reader) checkFamilies(dir string, steps []migrationStep, found *indexInfo) (err error) {
	found.migration, err = r.readMigration()
	if err != nil {
		return err
	}
	if found.migration.isBeyond(steps) {
		return fmt.Errorf("%w: a later build has migrated %s; upgrade electrod", ErrFormat, dir)
	}
	found.stamps, err = r.readStamps()
	if err != nil {
		return err
	}
	retired := retiredBy(steps[:found.migration.Step])
	for f := range familyCount {
		err := r.checkStamp(f, found.stamps)
		switch {
		case err == nil || retired[f]:
		case f.rebuildable() && errors.Is(err, ErrDamaged):
			found.needsRebuild[f] = true
		default:
			return err
		}
	}
	return nil
}

func isLog(name string) bool { return strings.HasSuffix(name, ".log") }

// removeLogs may be interrupted, as the next Open checks what is left.
func removeLogs(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !isLog(entry.Name()) {
			continue
		}
		if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return disk.Sync(dir)
}
