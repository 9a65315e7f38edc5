package store

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"electrod/store/internal/rocks"
)

func TestAFlushTakesEveryFamily(t *testing.T) {
	blocks, _ := twoBranches()
	s := newStore(t, t.TempDir(), blocks, 100)
	defer s.Close()
	inMemory := func() (families int) {
		for _, handle := range s.handles() {
			if s.db.GetPropertyCF("rocksdb.num-entries-active-mem-table", handle) != "0" {
				families++
			}
		}
		return families
	}
	before := inMemory()
	check(t, s.Flush())
	if before < 2 || inMemory() != 0 {
		t.Errorf("%d families had rows in memory before the flush, and %d after it", before, inMemory())
	}
}

func TestACompactionReportsTheDamageThatItMeets(t *testing.T) {
	blocks, _ := twoBranches()
	s := newStore(t, t.TempDir(), blocks[:10], 100)
	defer s.Close()
	check(t, s.Flush())
	moveTo(t, s, 9, blocks)
	check(t, s.Flush())
	for _, table := range s.db.GetLiveFilesMetaData() {
		if table.ColumnFamilyName != familyNames[recentFamily] {
			continue
		}
		file, err := os.OpenFile(filepath.Join(s.db.Name(), table.Name), os.O_WRONLY, 0)
		check(t, err)
		_, err = file.WriteAt([]byte("damage"), 8)
		check(t, errors.Join(err, file.Close()))
	}
	err := rocks.CompactRange(s.db, s.families[recentFamily], []byte{0}, []byte{255})
	if !errors.Is(rocks.Classify(err), ErrDamaged) {
		t.Errorf("got %v", err)
	}
}
