package daemon

import (
	"cmp"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"electrod/internal/status"
	"electrod/store"
)

func newMetric(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("electrod_"+name, help, labels, nil)
}

var (
	filterLookups  = newMetric("filter_lookups_total", "Lookups of a script in the young and base tiers.")
	filterWasted   = newMetric("filter_wasted_reads_total", wastedHelp)
	filterMemory   = newMetric("filter_memory_bytes", "Memory of the filter units that are loaded.")
	filterSegments = newMetric("filter_segments", segmentsHelp, "units")
)

const (
	wastedHelp   = "Lookups that the filters let through, and that found nothing."
	segmentsHelp = "Segments of the young and base tiers, by the number of filter units loaded."
)

// filterMetrics is a prometheus.Collector.
type filterMetrics struct{ store *store.Store }

func (m filterMetrics) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(m, out) }

func (m filterMetrics) Collect(out chan<- prometheus.Metric) {
	stats := m.store.FilterStats()
	out <- prometheus.MustNewConstMetric(filterLookups, prometheus.CounterValue, float64(stats.Lookups))
	out <- prometheus.MustNewConstMetric(filterWasted, prometheus.CounterValue, float64(stats.Wasted))
	out <- prometheus.MustNewConstMetric(filterMemory, prometheus.GaugeValue, float64(stats.Memory))
	for units, count := range stats.Segments {
		out <- prometheus.MustNewConstMetric(filterSegments, prometheus.GaugeValue, float64(count), strconv.Itoa(units))
	}
}

// statusMetrics is a prometheus.Collector.
type statusMetrics func() status.Status

// Describe says nothing, as the families appear only once the index is open.
func (m statusMetrics) Describe(chan<- *prometheus.Desc) {}

func (m statusMetrics) Collect(out chan<- prometheus.Metric) {
	s := m()
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		desc := prometheus.NewDesc("electrod_"+name, help, nil, labels)
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value)
	}
	gauge("ready", "1 when caught up with a reachable node.", oneIf(s.Ready), nil)
	gauge("node_up", "1 when the node answers.", oneIf(s.Node.Reachable), nil)
	gauge("warnings", "Warnings that electrod status shows.", float64(len(s.Warnings)), nil)
	gauge("height", "The block that the index has reached.", float64(s.Sync.Height), nil)
	phase := prometheus.Labels{"phase": string(s.Sync.Phase)}
	gauge("sync_progress_ratio", "How far the current phase has come.", s.Sync.Percent/100, phase)
	gauge("mempool_transactions", "Transactions in the mempool.", float64(s.Mempool.Count), nil)
	gauge("clients", "Electrum connections.", float64(s.Clients.Count), nil)
	gauge("disk_free_bytes", "Free space for data_dir.", float64(s.Disk.Free), nil)
	gauge("memory_limit_bytes", "The memory setting.", float64(s.Memory.Limit), nil)
	tweaks := cmp.Or(s.SilentPayments, new(status.SilentPayments))
	gauge("tweaks_height", "The block that the index for silent payments has reached.", float64(tweaks.Height), nil)
	pruning := cmp.Or(s.Node.Pruning, new(status.Pruning))
	gauge("node_prune_height", "The node's lowest block.", float64(pruning.Height), nil)
	gauge("block_peers", "Peers that pruned blocks are fetched from.", float64(pruning.Peers), nil)
	choices := s.Node.Choices
	if choices == nil {
		choices = []status.NodeChoice{{URL: s.Node.URL, InUse: true}}
	}
	for _, choice := range choices {
		url := prometheus.Labels{"url": choice.URL}
		gauge("node_in_use", "1 for the node that is in use.", oneIf(choice.InUse), url)
		usable := choice.Problem == "" && (s.Node.Reachable || !choice.InUse)
		gauge("node_usable", "1 for each node that has no known problem.", oneIf(usable), url)
	}
	for family, used := range s.Disk.Families {
		gauge("index_bytes", "Size of the index, by column family.", float64(used), prometheus.Labels{"family": family})
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
