package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"electrod/internal/chain"
	"electrod/internal/disk"
	"electrod/internal/progress"
	"electrod/internal/size"
	"electrod/internal/testkit/rigtest"
	"electrod/store"
)

var check = rigtest.Check

// newIndex gives the data directory of a closed index. All of them have some tables of the same names.
func newIndex(t *testing.T) string {
	dataDir := t.TempDir()
	genesis, err := chain.Regtest.Genesis()
	check(t, err)
	s, err := store.Open(dataDir, genesis, store.Options{Cache: size.MiB, WriteBuffers: 4 * size.MiB, BackgroundJobs: 1})
	check(t, err)
	defer s.Close()
	check(t, s.CommitResumeState(nil))
	return dataDir
}

func write(t *testing.T, from, to string) Manifest {
	t.Helper()
	m, err := Write(t.Context(), from, to, new(progress.Tracker))
	check(t, err)
	return m
}

// expectCopy checks that to holds exactly the manifest's files, as from has them.
func expectCopy(t *testing.T, m Manifest, from, to string) {
	t.Helper()
	for _, f := range m.Files {
		original, err := os.ReadFile(filepath.Join(store.Dir(from), f.Name))
		check(t, err)
		copied, err := os.ReadFile(filepath.Join(store.Dir(to), f.Name))
		check(t, err)
		if !bytes.Equal(copied, original) || f.SHA256 != fmt.Sprintf("%x", sha256.Sum256(original)) {
			t.Errorf("%s or its checksum differs from the original", f.Name)
		}
	}
	present, err := os.ReadDir(store.Dir(to))
	check(t, err)
	if len(present) != len(m.Files) {
		t.Errorf("the copy has %d files, and its manifest %d", len(present), len(m.Files))
	}
}

var longAgo = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// leaveAsKilled cuts a finished copy back to what a kill leaves: some whole files, a part of
// another, and a torn line in the journal. It dates the files longAgo, and returns a whole
// table, whose name the index in next has too.
func leaveAsKilled(t *testing.T, m Manifest, dir, next string) (whole string) {
	var tables, finished []File
	for _, f := range m.Files {
		_, err := os.Stat(filepath.Join(store.Dir(next), f.Name))
		if filepath.Ext(f.Name) == ".sst" && err == nil {
			tables = append(tables, f)
		} else {
			finished = append(finished, f)
		}
		check(t, os.Chtimes(filepath.Join(store.Dir(dir), f.Name), longAgo, longAgo))
	}
	check(t, os.RemoveAll(filepath.Join(dir, manifestName)))
	check(t, os.Truncate(filepath.Join(store.Dir(dir), tables[1].Name), 10))
	check(t, os.WriteFile(filepath.Join(store.Dir(dir), "999999.sst"), []byte("since compacted away"), 0o600))
	journal, err := startJournal(dir, append(finished, tables[0]))
	check(t, err)
	defer journal.close()
	_, err = fmt.Fprintf(journal.file, `{"name":%q,"si`, tables[1].Name)
	check(t, err)
	return filepath.Join(store.Dir(dir), tables[0].Name)
}

func wasKept(t *testing.T, path string) bool {
	info, err := os.Stat(path)
	check(t, err)
	return info.ModTime().Equal(longAgo)
}

func TestAKilledSnapshotKeepsOnlyTablesOfTheSameIndex(t *testing.T) {
	first := newIndex(t)
	for from, keeps := range map[string]bool{first: true, newIndex(t): false} {
		dir := t.TempDir()
		table := leaveAsKilled(t, write(t, first, dir), dir, from)
		if _, err := Read(dir); err == nil {
			t.Error("an unfinished snapshot passes for a whole one")
		}
		write(t, from, dir)
		m, err := Read(dir)
		check(t, err)
		expectCopy(t, m, from, dir)
		if wasKept(t, table) != keeps {
			t.Errorf("a table is kept: %t; want %t", !keeps, keeps)
		}
		_, err = Write(t.Context(), from, dir, new(progress.Tracker))
		if err == nil || !strings.Contains(err.Error(), "is not empty") {
			t.Errorf("writing over a whole snapshot: %v", err)
		}
	}
}

func TestAKilledRestoreKeepsOnlyFilesOfTheSameSnapshot(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	manifests := map[string]Manifest{first: write(t, newIndex(t), first), second: write(t, newIndex(t), second)}
	for from, m := range manifests {
		draft := t.TempDir()
		begun := manifests[first]
		check(t, begun.Extract(t.Context(), first, draft, new(progress.Tracker)))
		table := leaveAsKilled(t, begun, draft, from)

		var tracker progress.Tracker
		check(t, m.Extract(t.Context(), from, draft, &tracker))
		expectCopy(t, m, from, draft)
		if wasKept(t, table) != (from == first) {
			t.Errorf("a table is kept: %t", wasKept(t, table))
		}
		if report := tracker.Report(); report.Done == 0 || report.Done != report.Total {
			t.Errorf("the progress ends at %d of %d", report.Done, report.Total)
		}
	}
}

func TestTwoSnapshotsCannotShareADirectory(t *testing.T) {
	dir := t.TempDir()
	release, err := claim(dir)
	check(t, err)
	defer release()
	_, err = Write(t.Context(), newIndex(t), dir, new(progress.Tracker))
	if !errors.Is(err, disk.ErrLocked) {
		t.Errorf("got %v", err)
	}
}

func TestALongFileIsCopiedWholeOrStopsWhenAsked(t *testing.T) {
	from := t.TempDir()
	content := make([]byte, 3*(chunksAhead+1)*chunkSize+17)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	check(t, os.WriteFile(filepath.Join(from, "long"), content, 0o600))
	want := File{"long", size.Bytes(len(content)), fmt.Sprintf("%x", sha256.Sum256(content))}

	to := t.TempDir()
	got, err := copyFile(t.Context(), from, to, want, func(size.Bytes) {})
	check(t, err)
	copied, err := os.ReadFile(filepath.Join(to, "long"))
	check(t, err)
	if got != want || !bytes.Equal(copied, content) {
		t.Errorf("got %v, want %v", got, want)
	}

	ctx, cancel := context.WithCancel(t.Context())
	got, err = copyFile(ctx, from, t.TempDir(), want, func(size.Bytes) { cancel() })
	if !errors.Is(err, context.Canceled) || got.Size == want.Size {
		t.Errorf("copied %s, with %v", got.Size, err)
	}
}
