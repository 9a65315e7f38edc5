package store

import (
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"electrod/internal/disk"
	"electrod/store/elastic"
)

var heatKey = []byte("heat")

const saveHeatEvery = 10 * time.Minute

// repair is a segment with a unit that could not be loaded.
type repair struct {
	segment *elastic.Segment
	cause   error
}

// repairs is a queue without bound; a segment is in it at most once.
type repairs struct {
	mu      sync.Mutex
	pending []repair
	wake    chan struct{}
	logging rate.Sometimes
}

func (r *repairs) add(item repair) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = append(r.pending, item)
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *repairs) take() (items []repair) {
	r.mu.Lock()
	defer r.mu.Unlock()
	items, r.pending = r.pending, nil
	return items
}

var errBadUnit = errors.New("a filter unit is missing or fails its sum")

// loadUnit reads from the latest snapshot, where a segment that has just been rewritten has none.
func (s *Store) loadUnit(segment *elastic.Segment, n int) (elastic.Unit, error) {
	s.filterFamily.RLock()
	defer s.filterFamily.RUnlock()
	snap := s.Snapshot()
	defer snap.Release()
	unit, err := snap.readUnit(segment, n)
	if unit == nil && err == nil {
		err = errBadUnit
	}
	if err != nil && snap.segments.find(segment.Start) == segment {
		s.repairs.add(repair{segment, err})
	}
	return unit, err
}

// FilterStats is safe for concurrent use.
func (s *Store) FilterStats() elastic.Stats { return s.filters.Stats() }

// RunFilters keeps the right filter units in memory, and rebuilds bad ones,
// until ctx ends. Without it every lookup reads. The first sync must be over.
func (s *Store) RunFilters(ctx context.Context, log *slog.Logger) {
	s.restoreHeat()
	var adjuster sync.WaitGroup
	adjuster.Go(func() {
		s.filters.Fill(ctx)
		s.filters.Run(ctx)
	})
	defer s.saveHeat()
	defer adjuster.Wait()

	save, savedAt := time.NewTicker(saveHeatEvery), int64(0)
	defer save.Stop()
	for {
		select {
		case <-s.repairs.wake:
			s.repair(ctx, s.repairs.take(), log)
		case <-save.C:
			if lookups := s.filters.Stats().Lookups; lookups != savedAt {
				savedAt = lookups
				s.saveHeat()
			}
		case <-ctx.Done():
			return
		}
	}
}

func (s *Store) repair(ctx context.Context, items []repair, log *slog.Logger) {
	if len(items) == 0 {
		return
	}
	s.repairs.logging.Do(func() { log.Warn("rebuilding filters; answers stay right meanwhile", "reason", items[0].cause) })
	var err error
	if slices.ContainsFunc(items, func(r repair) bool { return errors.Is(r.cause, ErrDamaged) }) {
		err = s.resetFilterFamily()
	}
	for i := 0; i < len(items) && err == nil && ctx.Err() == nil; i++ {
		_, err = s.rewriteSegment(items[i].segment.Start, true)
	}
	if err != nil {
		log.Error("could not rebuild filters, so some lookups will be slower until the next start", "reason", err)
	}
}

// resetFilterFamily drops every unit, to be rebuilt when it is next wanted.
// Writing over a damaged table would not do: the compaction that later reads it
// would fail, and stop all writes.
func (s *Store) resetFilterFamily() error {
	s.filterFamily.Lock()
	defer s.filterFamily.Unlock()
	if err := disk.Need(s.dataDir, reserve); err != nil {
		return err
	}
	old := s.families[filtersFamily]
	if err := s.db.DropColumnFamily(old); err != nil {
		return classify(err)
	}
	fresh, err := s.db.CreateColumnFamily(s.options[filtersFamily], familyNames[filtersFamily])
	if err == nil {
		s.families[filtersFamily] = fresh
		old.Destroy()
	}
	return classify(err)
}

// saveHeat and restoreHeat deal in hints, which may be lost.
func (s *Store) saveHeat() {
	row, err := binary.Append([]byte{1}, binary.BigEndian, s.filters.Heats())
	if err != nil || disk.Need(s.dataDir, reserve) != nil {
		return
	}
	s.filterFamily.RLock()
	defer s.filterFamily.RUnlock()
	b := s.newBatch()
	defer b.destroy()
	b.put(filtersFamily, heatKey, row)
	_ = b.write(unsynced)
}

func (s *Store) restoreHeat() {
	snap := s.Snapshot()
	defer snap.Release()
	_ = snap.get(filtersFamily, heatKey, func(row []byte) error {
		heats := make([]elastic.Heat, max(len(row)-1, 0)/binary.Size(elastic.Heat{}))
		_, err := binary.Decode(row[min(len(row), 1):], binary.BigEndian, heats)
		for _, heat := range heats {
			s.filters.Hint(snap.segments.find(heat.Start), heat.Misses)
		}
		return err
	})
}
