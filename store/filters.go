package store

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"electrod/internal/size"
	"electrod/internal/wait"
	"electrod/store/elastic"
)

// filters stand in front of the tables of scripts. Every lookup tries the young tier, mostly in
// vain, so that has the first claim on the memory, and stored units. The base has far too many
// scripts for those, and gets units only for pages that were read in vain.
type filters struct {
	base, young  *elastic.Filters
	unitMemory   size.Bytes // for those two
	absent       *absentCache
	recentMemory size.Bytes  // of a recentFilter
	changed      wait.Signal // a table or the recent filter has come or gone

	log     *slog.Logger
	logging rate.Sometimes

	mu     sync.Mutex
	wanted map[*elastic.Table]size.Bytes // for all units of each young table
}

func newFilters(o Options) *filters {
	var absent, recent size.Bytes
	if o.FilterPolicy == elastic.Elastic {
		absent = o.FilterMemory * 3 / 16
	}
	if o.FilterPolicy != elastic.Off {
		recent = o.FilterMemory * 3 / 16 // usually 8 bits for each script of a month of mainnet
	}
	units := o.FilterMemory - absent - recent
	return &filters{
		base:         elastic.New(o.FilterPolicy, units),
		young:        elastic.New(o.FilterPolicy, 0),
		unitMemory:   units,
		absent:       newAbsentCache(absent),
		recentMemory: recent,
		changed:      wait.NewSignal(),
		log:          o.Log,
		logging:      rate.Sometimes{Interval: time.Hour},
		wanted:       map[*elastic.Table]size.Bytes{},
	}
}

func (f *filters) warn(err error) {
	const text = "a filter cannot be read, so some lookups are slower until the next fold; answers stay right"
	f.logging.Do(func() { f.log.Warn(text, "reason", err) })
}

// openFilters makes the filters of a tier. It gives nil if there can be none.
func (s *Store) openFilters(r *reader, level tierLevel, t *tier) *elastic.Table {
	f := s.filters
	g := t.Tables[scriptsKind].Generation
	if g == 0 {
		return nil
	}
	if level == baseTier {
		return f.base.NewPageTable()
	}
	segments, err := r.readSegments(g)
	if err != nil {
		f.warn(err)
		return nil
	}
	table := f.young.NewStoredTable(segments, func(segment *elastic.Segment, n int) (elastic.Unit, error) {
		snap := s.Snapshot()
		defer snap.Release()
		unit, err := snap.readUnit(g, segment, n)
		if err != nil {
			f.warn(err)
		}
		return unit, err
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, segment := range segments {
		f.wanted[table] += size.Bytes(elastic.Units * elastic.UnitSize(int(segment.Keys)))
	}
	return table
}

// followTables gives next filters for the tables that it has in place of from's, which hand
// their hotness on. A snapshot that still reads an old table then does so without a filter.
func (s *Store) followTables(r *reader, from, next *tiers) {
	for shard := range Shards {
		for level := range pagedTiers {
			t := &next.shards[shard][level]
			if t.Tables[scriptsKind] == from.shards[shard][level].Tables[scriptsKind] {
				continue
			}
			old := from.filters[shard][level]
			fresh := s.openFilters(r, level, t)
			if old != nil && fresh != nil && level == youngTier {
				fresh.Inherit(old)
			}
			s.filters.retire(old)
			next.filters[shard][level] = fresh
		}
	}
}

func (f *filters) retire(table *elastic.Table) {
	if table == nil {
		return
	}
	table.Retire()
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.wanted, table)
}

// divideMemory sets both budgets, and gives each young table's share.
func (f *filters) divideMemory() map[*elastic.Table]size.Bytes {
	f.mu.Lock()
	defer f.mu.Unlock()
	var wanted size.Bytes
	for _, amount := range f.wanted {
		wanted += amount
	}
	young := min(wanted, f.unitMemory*7/8)
	f.base.SetBudget(f.unitMemory - young)
	f.young.SetBudget(young)
	shares := map[*elastic.Table]size.Bytes{}
	for table, amount := range f.wanted {
		shares[table] = size.Bytes(float64(amount) * (float64(young) / float64(wanted)))
	}
	return shares
}

// FilterStats is safe for concurrent use.
func (s *Store) FilterStats() elastic.Stats {
	stats := s.filters.base.Stats().Plus(s.filters.young.Stats())
	stats.Memory += s.filters.absent.memory + s.filters.recentMemory
	return stats
}

// RunFilters fills the recent filter, and keeps the right units of the young tier in memory,
// until ctx ends. Without it every lookup reads in those tiers.
func (s *Store) RunFilters(ctx context.Context) {
	f := s.filters
	var adjuster sync.WaitGroup
	defer adjuster.Wait()
	adjuster.Go(func() { f.young.Run(ctx) })
	var filled map[*elastic.Table]size.Bytes
	for {
		shares := f.divideMemory()
		for table, share := range shares {
			if _, done := filled[table]; !done {
				table.Fill(ctx, share)
			}
		}
		filled = shares
		if err := s.fillRecentFilter(ctx); err != nil && ctx.Err() == nil {
			f.warn(err)
		}
		select {
		case <-f.changed:
		case <-ctx.Done():
			return
		}
	}
}
