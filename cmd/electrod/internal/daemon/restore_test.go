package daemon

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/store"
	"electrod/store/backup"
)

func quietDaemon(t *testing.T, s setup) *Daemon {
	t.Helper()
	d, err := newDaemon(s, io.Discard)
	check(t, err)
	return d
}

// indexAndSnapshot indexes a short chain in s.dir, and takes a snapshot of it.
func indexAndSnapshot(t *testing.T) (s setup, snapshot string) {
	t.Helper()
	sim := rigtest.Simnode(t, chain.Regtest, rigtest.Chain(chaingen.Shape{TxsPerBlock: 1}))
	s = setup{dir: t.TempDir(), node: &sim.RPC}
	snapshot = t.TempDir()
	check(t, quietDaemon(t, s).Index(t.Context()))
	check(t, quietDaemon(t, s).Snapshot(t.Context(), snapshot, false))
	return s, snapshot
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

// The restore is interrupted at each of its requests to the node in turn, and then the advice is followed.
func TestAnInterruptedRestoreNamesTheCommandThatFinishesIt(t *testing.T) {
	t.Parallel()
	rigtest.SkipIfShort(t)
	source, snapshot := indexAndSnapshot(t)
	proxy := rig.StartProxy(source.node)
	defer proxy.Close()
	var beforeCopy, afterCopy int
	for stopAt := int64(1); afterCopy == 0; stopAt++ {
		ctx, cancel := context.WithCancel(t.Context())
		var requests atomic.Int64
		proxy.Set(func(w http.ResponseWriter, r *http.Request, _ string, node http.Handler) {
			request := requests.Add(1)
			if request == stopAt {
				cancel()
			}
			node.ServeHTTP(w, r)
		})
		dir := t.TempDir()
		d := quietDaemon(t, setup{dir: dir, node: &proxy.RPC})
		err := d.Restore(ctx, snapshot)
		cancel()

		next := quietDaemon(t, setup{dir: dir, node: source.node})
		if d.dir.LacksIndex() {
			beforeCopy++
			expectError(t, err, "run electrod restore again")
			check(t, next.Restore(t.Context(), snapshot))
		} else {
			afterCopy++
			expectError(t, err, "run electrod index to resume")
			check(t, next.Index(t.Context()))
		}
	}
	if beforeCopy == 0 {
		t.Error("no restore was interrupted before its copy was in place")
	}
}

// garbleCurrent damages the file by which RocksDB finds the others, and returns its new content.
func garbleCurrent(t *testing.T, dataDir string) []byte {
	t.Helper()
	path := filepath.Join(store.Dir(dataDir), "CURRENT")
	content, err := os.ReadFile(path)
	check(t, err)
	clear(content)
	check(t, os.WriteFile(path, content, 0o600))
	return content
}

func TestOnlyADamagedIndexIsToBeDeleted(t *testing.T) {
	s, snapshot := indexAndSnapshot(t)
	garbleCurrent(t, s.dir)
	err := quietDaemon(t, s).Index(t.Context())
	expectError(t, err, "delete "+store.Dir(s.dir))

	// This snapshot is a faithful copy of damage, so its manifest's checksums do not catch it.
	manifest, err := backup.Read(snapshot)
	check(t, err)
	content := garbleCurrent(t, snapshot)
	for i, file := range manifest.Files {
		if file.Name == "CURRENT" {
			manifest.Files[i].SHA256 = fmt.Sprintf("%x", sha256.Sum256(content))
		}
	}
	text, err := json.Marshal(manifest)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(snapshot, "manifest.json"), text, 0o600))

	s.dir = t.TempDir()
	err = quietDaemon(t, s).Restore(t.Context(), snapshot)
	expectError(t, err, "the snapshot in "+snapshot+" cannot be used")
	if strings.Contains(err.Error(), "delete") {
		t.Errorf("there is no index to delete: %v", err)
	}
}
