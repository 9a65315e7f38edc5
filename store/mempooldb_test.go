package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/linxGnu/grocksdb"

	"electrod/internal/chain"
	"electrod/internal/size"
)

// openBare opens an index that holds only the genesis block.
func openBare(t *testing.T, dataDir string) *Store {
	genesis, err := chain.Regtest.Genesis()
	check(t, err)
	s, err := Open(dataDir, genesis, Options{Cache: size.MiB, WriteBuffers: 4 * size.MiB, BackgroundJobs: 1})
	check(t, err)
	return s
}

// spoilMempoolTables changes a byte wherever the MempoolDB's tables hold text.
func spoilMempoolTables(t *testing.T, dataDir string, text []byte) {
	paths, err := filepath.Glob(filepath.Join(dataDir, mempoolDir, "*.sst"))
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
	db, err := s.OpenMempoolDB()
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
	if !errors.Is(err, ErrMempoolDamaged) || errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v", err)
	}
	if !strings.Contains(err.Error(), "restart electrod") || strings.Contains(err.Error(), "index is damaged") {
		t.Errorf("the message is %q", err)
	}
}
