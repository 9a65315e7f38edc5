package mempooldb

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/internal/testkit/rigtest"
	"electrod/store"
)

var check = rigtest.Check

// openBare opens an index that holds only the genesis block.
func openBare(t *testing.T, dataDir string) *store.Store {
	genesis, err := chain.Regtest.Genesis()
	check(t, err)
	s, err := store.Open(dataDir, genesis, store.Options{Cache: size.MiB, WriteBuffers: 4 * size.MiB, BackgroundJobs: 1})
	check(t, err)
	return s
}

// spoilMempoolTables changes a byte wherever the database's tables hold text.
func spoilMempoolTables(t *testing.T, dataDir string, text []byte) {
	paths, err := filepath.Glob(filepath.Join(dataDir, "mempool", "*.sst"))
	check(t, err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		check(t, err)
		spoilt := bytes.ReplaceAll(content, text, bytes.ToUpper(text))
		check(t, os.WriteFile(path, spoilt, 0o600))
	}
}

func TestDamageToTheMempoolDBAsksForARestart(t *testing.T) {
	dataDir := t.TempDir()
	s := openBare(t, dataDir)
	defer s.Close()
	db, err := Open(s)
	check(t, err)
	defer db.Close()
	id := chain.TxID{1}
	raw := []byte("a transaction")
	check(t, db.Put(id, raw))
	flush := grocksdb.NewDefaultFlushOptions()
	defer flush.Destroy()
	check(t, db.db.Flush(flush))
	spoilMempoolTables(t, dataDir, raw)

	_, err = db.Get(id)
	if !errors.Is(err, ErrDamaged) || errors.Is(err, store.ErrDamaged) {
		t.Fatalf("got %v", err)
	}
	if !strings.Contains(err.Error(), "restart electrod") || strings.Contains(err.Error(), "index is damaged") {
		t.Errorf("the message is %q", err)
	}
}

func TestTheMempoolDBIsInheritedOnlyIfWholeAndOurs(t *testing.T) {
	id := chain.TxID{1}
	raw := []byte("a transaction")
	spent := []Prevout{{shortid.ScriptID{7}, 0}, {shortid.ScriptID{8}, 21e14}}
	remove := func(pattern string) func(*testing.T, string) {
		return func(t *testing.T, dataDir string) {
			paths, err := filepath.Glob(filepath.Join(dataDir, pattern))
			check(t, err)
			for _, path := range paths {
				check(t, os.RemoveAll(path))
			}
		}
	}
	for name, c := range map[string]struct {
		meanwhile func(t *testing.T, dataDir string)
		inherited int
	}{
		"untouched":      {func(*testing.T, string) {}, 1},
		"a changed byte": {func(t *testing.T, dataDir string) { spoilMempoolTables(t, dataDir, raw) }, 0},
		"no tables":      {remove("mempool/*.sst"), 0},
		"no manifest":    {remove("mempool/MANIFEST-*"), 0},
		"a new index":    {remove("index"), 0},
	} {
		t.Run(name, func(t *testing.T) {
			dataDir := t.TempDir()
			s := openBare(t, dataDir)
			db, err := Open(s)
			check(t, err)
			check(t, db.Put(id, raw, spent...))
			db.Close()
			s.Close()
			c.meanwhile(t, dataDir)

			s = openBare(t, dataDir)
			defer s.Close()
			db, err = Open(s)
			check(t, err)
			defer db.Close()
			rows := 0
			check(t, db.Each(func(gotID chain.TxID, gotRaw []byte, gotSpent []Prevout) error {
				rows++
				if gotID != id || !bytes.Equal(gotRaw, raw) || !slices.Equal(gotSpent, spent) {
					t.Errorf("got %s, %q and %v", gotID, gotRaw, gotSpent)
				}
				return nil
			}))
			if rows != c.inherited || db.Inherited() != c.inherited {
				t.Errorf("%d rows and %d inherited; want %d", rows, db.Inherited(), c.inherited)
			}
			check(t, db.Put(chain.TxID{2}, raw))
		})
	}
}
