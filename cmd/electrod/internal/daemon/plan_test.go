package daemon

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"electrod/cmd/electrod/internal/config"
	"electrod/internal/size"
)

func TestTheManualsMemoryTableIsThePlan(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/architecture.md")
	check(t, err)
	var documented []int
	total := 0
	for _, match := range regexp.MustCompile(`(?m)\| (\d+) MiB \|$`).FindAllSubmatch(page, -1) {
		mib, err := strconv.Atoi(string(match[1]))
		check(t, err)
		documented = append(documented, mib)
		total += mib
	}
	if total != 1024 {
		t.Errorf("the rows %v add up to %d MiB", documented, total)
	}

	c := &config.Config{Memory: size.GiB}
	c.Index.FilterMemory = size.GiB / 8
	p := newPlan(c)
	for name, planned := range map[string]size.Bytes{
		"filters": p.store.FilterMemory, "block cache": p.store.Cache, "txids": p.store.TxidCache,
		"write buffers": p.store.WriteBuffers, "clients": p.clients, "blocks": p.rawBlockCache, "answers": p.answerCache,
	} {
		rounded := int((planned + size.MiB/2) / size.MiB)
		if !slices.Contains(documented, rounded) {
			t.Errorf("no row gives the %d MiB of %s", rounded, name)
		}
	}
}
