package daemon

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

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
