package daemon

import (
	"errors"

	"github.com/prometheus/procfs"

	"electrod/internal/progress"
	"electrod/internal/size"
	"electrod/internal/status"
	"electrod/node"
	"electrod/sync/bulk"
)

// ready says why wallets would not get current answers, or returns nil.
func (d *Daemon) ready() error {
	if d.draining.Load() {
		return errors.New("stopping")
	}
	if err := d.diskError.Load(); err != nil {
		return *err
	}
	if err := d.monitor.Problem(); err != nil {
		return err
	}
	if err := d.watchdog.stall(); err != nil {
		return err
	}
	if follower := d.follower.Load(); follower != nil && follower.Health().Lag != nil {
		return follower.Health().Lag
	}
	v := d.feed.Acquire()
	defer v.Release()
	if v == nil || !v.Ready {
		return errors.New(d.progress.Report().String())
	}
	return nil
}

var transportNames = map[node.Transport]string{
	node.NoTransport: "REST if the node offers it; none has been fetched yet",
	node.REST:        "REST",
	node.RPC:         "RPC",
}

func (d *Daemon) status() status.Status {
	c, report, fault := d.config, d.progress.Report(), node.FaultOf(d.monitor.Problem())
	s := status.Status{
		Version: d.version, Network: c.Network.Name, Ready: true, Warnings: d.watchdog.warnings(),
		Sync: status.Sync{
			Phase: report.Phase, Height: report.Height, Target: report.Target, Percent: report.Percent(),
			Rate: report.Rate, Unit: report.Unit, SecondsLeft: int64(report.Left.Seconds()),
		},
		Node:    status.Node{URL: d.node.URL(), Reachable: fault.Answers(), BlockSource: transportNames[d.node.Transport()], ZMQ: "not used until the first sync is over"},
		Mempool: status.Mempool{Histogram: [][2]float64{}},
		Disk:    status.Disk{Families: map[string]size.Bytes{}, Free: d.freeSpace()},
		Memory:  status.Memory{Used: residentMemory(), Limit: c.Memory},
		Filters: status.Filters{Policy: c.Index.FilterPolicy},
		Listen:  status.Listen{TCP: c.Listen.TCP, TLS: c.Listen.TLS, Fingerprint: d.certificate.Fingerprint()},
	}
	if err := d.ready(); err != nil {
		s.Ready, s.Problem = false, err.Error()
	}
	s.Clients.Count, s.Clients.Names = d.server.Clients()
	if follower := d.follower.Load(); !s.Node.Reachable {
		s.Node.ZMQ = "unknown while the node is away"
	} else if follower != nil {
		s.Node.ZMQ = string(follower.Health().ZMQ)
	}

	v := d.feed.Acquire()
	defer v.Release()
	if v == nil {
		return s
	}
	// A view is published only after the store is open.
	stats := d.store.FilterStats()
	s.Disk.Families, s.Mempool.Count = d.store.FamilySizes(), v.Pool.Len()
	if runs := bulk.DiskUse(c.DataDir); runs > 0 {
		s.Disk.Families["first sync"] = runs
	}
	s.Filters.Lookups, s.Filters.Wasted, s.Filters.Memory = stats.Lookups, stats.Wasted, stats.Memory
	for _, bin := range v.Pool.FeeHistogram() {
		s.Mempool.VSize, s.Mempool.Histogram = s.Mempool.VSize+bin.VSize, append(s.Mempool.Histogram, [2]float64{bin.Rate, float64(bin.VSize)})
	}
	if report.Phase == progress.Serving {
		s.Sync.Height, s.Sync.Target, s.Sync.Percent = v.Chain.Tip().Height, v.Chain.Tip().Height, 100
	}
	return s
}

// residentMemory is 0 where there is no /proc.
func residentMemory() size.Bytes {
	self, _ := procfs.Self()
	stat, _ := self.Stat()
	return size.Bytes(stat.ResidentMemory())
}
