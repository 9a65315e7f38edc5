package store

import (
	"math/rand/v2"
	"testing"

	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rigtest"
	"electrod/store/elastic"
)

func TestTheRecentFilterHasEverySnapshotsScripts(t *testing.T) {
	blocks := rigtest.Chain(chaingen.Shape{Seed: 1, Txs: 1000, TxsPerBlock: 100})
	dir := t.TempDir()
	newStore(t, dir, blocks[:108], 1000).Close()
	o := testOptions
	o.FilterPolicy = elastic.Elastic
	o.FilterMemory = 128 * size.KiB
	s, err := Open(dir, nil, o)
	check(t, err)
	defer s.Close()
	atStart := s.Snapshot()
	defer atStart.Release()
	expectAnswers(t, atStart, blocks[:108])

	// The rows of these blocks are gone before the filter is filled.
	for range 3 {
		_, err := s.Rollback(nil)
		check(t, err)
	}
	check(t, s.fillRecentFilter(t.Context()))
	expectAnswers(t, atStart, blocks[:108])
	_, err = s.Apply(parse(t, blocks[105:]...), 1000)
	check(t, err)
	expectAnswers(t, s.current, blocks)

	r := rand.New(rand.NewPCG(1, 0))
	passed := 0
	for range 1000 {
		if s.current.recent.mayContain(shortid.ToWords(randomID(r))) {
			passed++
		}
	}
	if passed > 10 {
		t.Errorf("%d of 1000 unused scripts get through", passed)
	}
}
