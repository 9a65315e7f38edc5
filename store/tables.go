package store

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/size"
	"electrod/store/internal/rocks"
)

// tableWriter writes rows in key order into SST files, and ingests them.
// Files that overlap nothing land on the bottom level, so no compaction follows.
// It remembers its first error and reports it from ingest.
type tableWriter struct {
	store  *Store
	family family
	files  []string
	file   *grocksdb.SSTFileWriter
	size   size.Bytes // of the open file's rows
	err    error
}

func (w *tableWriter) put(key, value []byte) {
	if w.file == nil && w.err == nil {
		w.err = w.start()
	}
	if w.err != nil {
		return
	}
	w.err = rocks.Classify(w.file.Put(key, value))
	w.size += size.Bytes(len(key) + len(value))
	if w.size >= w.fileSize() {
		w.finish()
	}
}

// fileSize is large where no compaction follows, since each file costs about five reads when it is first opened.
func (w *tableWriter) fileSize() size.Bytes {
	if w.family == pagesFamily || w.family == txsFamily {
		return 4 * fileSize
	}
	return fileSize
}

func (w *tableWriter) start() error {
	shape := tableShapes[w.family]
	if shape.mostlyFound {
		shape.prefix = 0 // the file is for the bottom level
	}
	options, err := shape.newOptions(judgingOptions, w.store.cache)
	if err != nil {
		return err
	}
	defer options.Destroy()
	name, err := os.CreateTemp(filepath.Join(w.store.dataDir, stagingDir), "*.sst")
	if err != nil {
		return err
	}
	w.files = append(w.files, name.Name())
	env := grocksdb.NewDefaultEnvOptions()
	defer env.Destroy()
	w.file = grocksdb.NewSSTFileWriter(env, options)
	w.size = 0
	return errors.Join(name.Close(), rocks.Classify(w.file.Open(name.Name())))
}

// finish syncs and closes the open file.
func (w *tableWriter) finish() {
	if w.file == nil {
		return
	}
	if w.err == nil {
		w.err = rocks.Classify(w.file.Finish())
	}
	w.file.Destroy()
	w.file = nil
}

// ingest moves the files into the index. Ingesting the same rows again changes no answer.
// The commit that counts on them must be durable.
func (w *tableWriter) ingest() error {
	defer w.discard()
	w.finish()
	if w.err != nil || len(w.files) == 0 {
		return w.err
	}
	const byLink, byCopy = true, false
	err := w.ingestFiles(byLink)
	if lacksLinks(err) {
		return w.ingestFiles(byCopy)
	}
	return err
}

func (w *tableWriter) ingestFiles(byLink bool) error {
	opts := grocksdb.NewDefaultIngestExternalFileOptions()
	defer opts.Destroy()
	opts.SetMoveFiles(byLink)
	opts.SetSnapshotConsistency(false) // no snapshot reads these rows before they are committed
	return rocks.Classify(w.store.db.IngestExternalFileCF(w.store.families[w.family], w.files, opts))
}

// discard drops whatever was not ingested.
func (w *tableWriter) discard() {
	if w.file != nil {
		w.file.Destroy()
	}
	for _, name := range w.files {
		_ = os.Remove(name) // ingestion has taken it, or the next Open will
	}
	w.file = nil
	w.files = nil
}
