package store

import (
	"encoding/binary"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rigtest"
)

// copyIndex makes a data directory of what a kill would leave now.
func copyIndex(t *testing.T, dataDir string) string {
	t.Helper()
	copyOnce := func() (string, error) {
		to := t.TempDir()
		return to, os.CopyFS(Dir(to), os.DirFS(Dir(dataDir)))
	}
	var to string
	rigtest.Eventually(t, func() (err error) { // a file that is no longer needed may vanish meanwhile
		to, err = retryIfChanged(t.Context(), Dir(dataDir), copyOnce, func(string) {})
		return err
	})
	return to
}

// indexFiles gives the paths that match a pattern, oldest first.
func indexFiles(t *testing.T, dataDir, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(Dir(dataDir), pattern))
	check(t, err)
	return paths
}

// readFiles maps the name of each of the index's files to its content.
func readFiles(t *testing.T, dataDir string) map[string]string {
	files := map[string]string{}
	for _, path := range indexFiles(t, dataDir, "*") {
		content, err := os.ReadFile(path)
		check(t, err)
		files[filepath.Base(path)] = string(content)
	}
	return files
}

// expectRefusal has every way of opening an index fail alike, and change nothing.
func expectRefusal(t *testing.T, dataDir string, want error, text string) {
	t.Helper()
	before := readFiles(t, dataDir)
	_, inspectErr := Inspect(t.Context(), dataDir)
	_, readErr := OpenReadOnly(t.Context(), dataDir, testOptions)
	_, openErr := Open(dataDir, genesis(t), testOptions)
	for _, err := range []error{inspectErr, readErr, openErr} {
		if !errors.Is(err, want) || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %v and %q", err, want, text)
		}
	}
	if !maps.Equal(before, readFiles(t, dataDir)) {
		t.Error("the index's files were changed")
	}
}

// recording applies blocks one by one, and keeps the rows as they were at each height.
type recording struct {
	blocks []*chain.Block
	rows   map[chain.Height]map[string]string
}

func newRecording(t *testing.T) (*recording, *Store) {
	blocks := rigtest.Chain(chaingen.Shape{Seed: 1, Txs: 100, TxsPerBlock: 10})
	s := newStore(t, t.TempDir(), blocks[:1], 3)
	r := &recording{parse(t, blocks...), map[chain.Height]map[string]string{}}
	_, err := s.Apply(r.blocks[1:101], 3)
	check(t, errors.Join(err, s.flushCommits()))
	r.rows[100] = dump(t, s)
	return r, s
}

func (r *recording) addTwoBlocks(t *testing.T, s *Store) {
	for range 2 {
		height := s.Tip().Height + 1
		_, err := s.Apply(r.blocks[height:height+1], 3)
		check(t, err)
		r.rows[height] = dump(t, s)
	}
}

func (r *recording) expectWhole(t *testing.T, s *Store) {
	t.Helper()
	if !maps.Equal(dump(t, s), r.rows[s.Tip().Height]) {
		t.Errorf("the rows are not those of height %d", s.Tip().Height)
	}
}

// threeLogs is an index that was killed while two flushes were still being written.
// Its tables stand at height 100, and each log holds two blocks.
func threeLogs(t *testing.T) (*recording, string) {
	r, s := newRecording(t)
	s.Close()
	s, err := Open(s.dataDir, nil, testOptions)
	check(t, err)
	defer s.Close()
	check(t, s.db.DisableFileDeletions())
	manifest := slices.Max(indexFiles(t, s.dataDir, "MANIFEST-*"))
	beforeFlushes, err := os.ReadFile(manifest)
	check(t, err)
	for range 2 {
		r.addTwoBlocks(t, s)
		check(t, s.flushCommits())
	}
	r.addTwoBlocks(t, s)
	dir := copyIndex(t, s.dataDir)
	check(t, os.WriteFile(filepath.Join(Dir(dir), filepath.Base(manifest)), beforeFlushes, 0o600))
	return r, dir
}

func TestAGapBetweenLogsIsNotReplayed(t *testing.T) {
	r, original := threeLogs(t)
	cutLastByte := func(path string) error {
		info, err := os.Stat(path)
		check(t, err)
		return os.Truncate(path, info.Size()-1)
	}
	for name, c := range map[string]struct {
		log      int
		harm     func(path string) error
		height   chain.Height
		warnings int
	}{
		"no harm":                {0, func(string) error { return nil }, 106, 0},
		"the first is lost":      {0, os.Remove, 100, 1},
		"the second is lost":     {1, os.Remove, 100, 1},
		"the second is cut":      {1, cutLastByte, 103, 0}, // RocksDB replays nothing after a cut
		"the last is lost":       {2, os.Remove, 104, 0},
		"the last is cut (kill)": {2, cutLastByte, 105, 0},
	} {
		t.Run(name, func(t *testing.T) {
			dir := copyIndex(t, original)
			logs := indexFiles(t, dir, "*.log")
			logs = logs[len(logs)-3:] // RocksDB keeps an older one, which is in the tables, until the next flush
			check(t, c.harm(logs[c.log]))
			log := new(rigtest.Log)
			o := testOptions
			o.Log = slog.New(slog.NewTextHandler(log, nil))
			for range 2 {
				info, err := Inspect(t.Context(), dir)
				check(t, err)
				s, err := Open(dir, genesis(t), o)
				check(t, err)
				if s.Tip().Height != c.height || info.Tip != s.Tip() {
					t.Errorf("it opens at %d, and Inspect says %d; want %d", s.Tip().Height, info.Tip.Height, c.height)
				}
				r.expectWhole(t, s)
				s.Close()
			}
			if strings.Count(log.String(), "write-ahead log is damaged") != c.warnings {
				t.Errorf("the log says: %s", log)
			}
		})
	}
}

// recordEnds are the places at which a MANIFEST of under 32 KiB can be cut without a trace.
// A record is a checksum (4), a length (2, little-endian), a type (1) and a body.
func recordEnds(t *testing.T, path string) (ends []int64) {
	content, err := os.ReadFile(path)
	check(t, err)
	for at := 0; at < len(content); {
		at += 7 + int(binary.LittleEndian.Uint16(content[at+4:]))
		ends = append(ends, int64(at))
	}
	return ends
}

// eachManifestCut opens a copy of an index for each record of its MANIFEST, without the later records.
func eachManifestCut(t *testing.T, original string, visit func(*Store)) (opened, refused int) {
	manifest := slices.Max(indexFiles(t, original, "MANIFEST-*"))
	for _, end := range recordEnds(t, manifest) {
		dir := copyIndex(t, original)
		check(t, os.Truncate(filepath.Join(Dir(dir), filepath.Base(manifest)), end))
		s, err := Open(dir, genesis(t), testOptions)
		if errors.Is(err, ErrDamaged) {
			refused++
			continue
		}
		check(t, err)
		opened++
		visit(s)
		s.Close()
	}
	return opened, refused
}

// A recovery records its families' tables one by one. A family whose record is lost misses the
// commits of the old log, and still takes the later ones from the new log.
func TestAManifestCutInsideARecoveryIsWholeOrRefused(t *testing.T) {
	r, s := newRecording(t)
	for f := range familyCount {
		if s.has(f) { // or a compaction would delete what early cuts need
			s.db.CompactRangeCF(s.families[f], grocksdb.Range{})
		}
	}
	r.addTwoBlocks(t, s)
	s, err := Open(copyAndClose(t, s), nil, testOptions)
	check(t, err)
	r.addTwoBlocks(t, s)
	opened, refused := eachManifestCut(t, copyAndClose(t, s), func(s *Store) { r.expectWhole(t, s) })
	if opened < 2 || refused < 2 {
		t.Errorf("%d cuts opened, and %d were refused", opened, refused)
	}
}

// copyAndClose gives the index as a kill would have left it.
func copyAndClose(t *testing.T, s *Store) string {
	defer s.Close()
	return copyIndex(t, s.dataDir)
}

// No file is deleted here, so every log outlives the records that a cut loses.
func TestACommitNeverOutlivesTheTablesThatItCountsOn(t *testing.T) {
	s, err := Open(t.TempDir(), genesis(t), testOptions)
	check(t, err)
	check(t, s.db.DisableFileDeletions())
	coin := Coin{ID: [11]byte{1}, Num: 1, Value: 5}
	loader := s.LoadCoins()
	check(t, loader.AddByOutpoint(&coin))
	check(t, loader.Ingest())
	const loaded = "the coin is loaded"
	check(t, s.CommitResumeState([]byte(loaded)))

	committed := 0
	opened, _ := eachManifestCut(t, copyAndClose(t, s), func(s *Store) {
		if string(s.current.ResumeState()) != loaded {
			return
		}
		committed++
		found, err := s.current.Coin(coin.ID)
		if err != nil || found == nil {
			t.Errorf("the commit is there without its coin: %v", err)
		}
	})
	if committed == 0 || committed == opened {
		t.Errorf("%d of %d cuts kept the commit", committed, opened)
	}
}

func TestADurableCommitNeedsNoLog(t *testing.T) {
	s, err := Open(t.TempDir(), genesis(t), testOptions)
	check(t, err)
	check(t, s.CommitResumeState(nil))
	dir := copyAndClose(t, s)
	check(t, removeLogs(Dir(dir)))
	s, err = Open(dir, nil, testOptions)
	check(t, err)
	defer s.Close()
	if s.current.ResumeState() != nil {
		t.Error("the first sync would run again")
	}
}

func TestALostFileIsRefusedAsDamage(t *testing.T) {
	_, s := newRecording(t)
	s.Close()
	for pattern, text := range map[string]string{"CURRENT": "CURRENT", "MANIFEST-*": "MANIFEST", "*.sst": "index/0"} {
		dir := copyIndex(t, s.dataDir)
		for _, path := range indexFiles(t, dir, pattern) {
			check(t, os.Remove(path))
		}
		expectRefusal(t, dir, ErrDamaged, text)
	}
}

func TestALostFamilyIsDamageUnlessItCanBeRebuilt(t *testing.T) {
	r, original := newRecording(t)
	original.Close()
	for f := headersFamily; f < familyCount; f++ {
		if retiredBy(migrationSteps)[f] {
			continue
		}
		dir := copyIndex(t, original.dataDir)
		d, err := openDatabase(Dir(dir), testOptions, readWrite)
		check(t, err)
		check(t, d.dropFamily(f))
		d.close()
		if f < firstOptionalFamily {
			expectRefusal(t, dir, ErrDamaged, familyNames[f])
			continue
		}
		reader, err := OpenReadOnly(t.Context(), dir, testOptions)
		check(t, err)
		expectSound(t, reader)
		reader.Close()
		s, err := Open(dir, genesis(t), testOptions)
		check(t, err)
		r.expectWhole(t, s)
		s.Close()
	}
}

func TestAnotherProgramsFilesAreNotCalledDamage(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Mkdir(Dir(dir), 0o700))
	check(t, os.WriteFile(filepath.Join(Dir(dir), "notes.log"), []byte("keep"), 0o600))
	expectRefusal(t, dir, ErrFormat, "holds something else")
}
