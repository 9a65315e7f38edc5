package daemon

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"electrod/internal/status"
	"electrod/store"
)

var (
	filterLookups  = prometheus.NewDesc("electrod_filter_lookups_total", "Lookups of a script in the packed index.", nil, nil)
	filterWasted   = prometheus.NewDesc("electrod_filter_wasted_reads_total", "Lookups that the filters let through, and that found nothing.", nil, nil)
	filterMemory   = prometheus.NewDesc("electrod_filter_memory_bytes", "Memory of the filter units that are loaded.", nil, nil)
	filterSegments = prometheus.NewDesc("electrod_filter_segments", "Segments of the packed index, by the number of filter units loaded.", []string{"units"}, nil)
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

func (m statusMetrics) Describe(chan<- *prometheus.Desc) {} // unchecked, as the families appear only once the index is open

func (m statusMetrics) Collect(out chan<- prometheus.Metric) {
	s := m()
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("electrod_"+name, help, nil, labels), prometheus.GaugeValue, value)
	}
	gauge("ready", "1 when caught up with a reachable node.", oneIf(s.Ready), nil)
	gauge("node_up", "1 when the node answers.", oneIf(s.Node.Reachable), nil)
	gauge("warnings", "Warnings that electrod status shows.", float64(len(s.Warnings)), nil)
	gauge("height", "The block that the index has reached.", float64(s.Sync.Height), nil)
	gauge("sync_progress_ratio", "How far the current phase has come.", s.Sync.Percent/100, prometheus.Labels{"phase": string(s.Sync.Phase)})
	gauge("mempool_transactions", "Transactions in the mempool.", float64(s.Mempool.Count), nil)
	gauge("clients", "Electrum connections.", float64(s.Clients.Count), nil)
	gauge("disk_free_bytes", "Free space for data_dir.", float64(s.Disk.Free), nil)
	gauge("memory_limit_bytes", "The memory setting.", float64(s.Memory.Limit), nil)
	for family, size := range s.Disk.Families {
		gauge("index_bytes", "Size of the index, by column family.", float64(size), prometheus.Labels{"family": family})
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
