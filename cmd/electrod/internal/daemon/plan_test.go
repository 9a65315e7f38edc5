package daemon

import (
	"os"
	"regexp"
	"strconv"
	"testing"

	"electrod/cmd/electrod/internal/config"
	"electrod/internal/size"
)

func TestTheManualsMemoryTableIsThePlan(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/architecture.md")
	check(t, err)
	documented := map[string]int{} // by the first two words
	total := 0
	for _, row := range regexp.MustCompile(`(?m)^\| (\S+ \S+) .*\| (\d+) MiB \|$`).FindAllStringSubmatch(string(page),
		-1) {
		mib, err := strconv.Atoi(row[2])
		check(t, err)
		documented[row[1]] = mib
		total += mib
	}
	if total != 1024 {
		t.Errorf("the rows %v add up to %d MiB", documented, total)
	}

	c := &config.Config{Memory: size.GiB}
	c.Index.FilterMemory = size.GiB / 8
	p := newPlan(c)
	for row, planned := range map[string]size.Bytes{
		"The filters": p.store.FilterMemory, "RocksDB's block": p.store.Cache, "Txids and": p.store.TxidCache,
		"RocksDB's write": p.store.WriteBuffers, "Clients: connections,": p.clients, "Whole blocks": p.rawBlockCache,
		"Merkle trees": p.answerCache,
	} {
		if rounded := int((planned + size.MiB/2) / size.MiB); documented[row] != rounded {
			t.Errorf("the row %q gives %d MiB, and the plan %d", row, documented[row], rounded)
		}
	}
}
