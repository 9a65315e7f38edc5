package daemon

import (
	"errors"

	"github.com/prometheus/procfs"

	"electrod/cmd/electrod/internal/health"
	"electrod/internal/progress"
	"electrod/internal/size"
	"electrod/internal/status"
	"electrod/node"
	"electrod/server"
	"electrod/sync/bulk"
	"electrod/sync/live"
	"electrod/sync/view"
)

// ready says why wallets should not be sent here, or returns nil.
func (d *Daemon) ready() error { return d.verdict.Ready() }

// fault says what keeps electrod from being ready, apart from the node and the index's progress.
func (d *Daemon) fault() error {
	if d.draining.Load() {
		return errors.New("stopping")
	}
	if err := d.dir.FullError(); err != nil {
		return err
	}
	failures := d.troubles.Texts(status.Failure)
	if len(failures) > 0 {
		return errors.New(failures[0])
	}
	return nil
}

func (d *Daemon) followerHealth() live.Health {
	follower := d.follower.Load()
	if follower == nil {
		return live.Health{}
	}
	return follower.Health()
}

// faults lists the reasons for not being ready that waiting does not cure.
func (d *Daemon) faults() []string {
	faults := d.troubles.Texts(status.Failure)
	problem := d.nodes.Monitor.Problem()
	if node.FaultOf(problem).Lasting() {
		faults = append(faults, problem.Error())
	}
	if err := d.dir.FullError(); err != nil {
		faults = append(faults, err.Error())
	}
	return faults
}

func (d *Daemon) warnings() []string {
	warnings := append(d.troubles.Texts(status.Warning), d.nodes.SpareWarnings()...)
	if d.followerHealth().ZMQ == live.ZMQSilent {
		warnings = append(warnings, live.SilentZMQWarning)
	}
	return warnings
}

func (d *Daemon) status() status.Status {
	c := d.config()
	s := status.Status{
		Version:  d.version,
		Network:  c.Network.Name,
		Ready:    true,
		Faults:   d.faults(),
		Warnings: d.warnings(),
		Sync:     syncStatus(d.progress.Report()),
		Node:     d.nodeStatus(),
		Mempool:  status.Mempool{Histogram: [][2]float64{}},
		Disk:     status.Disk{Families: map[string]size.Bytes{}, Free: d.dir.FreeSpace()},
		Memory:   status.Memory{Used: residentMemory(), Limit: c.Memory},
		Filters:  status.Filters{Policy: c.Index.FilterPolicy},
		Listen:   d.listenStatus(),
		Clients:  server.Summarise(d.server.Clients()),
	}
	if s.Sync.Phase != progress.Serving && s.Sync.Phase != progress.Migrating {
		s.Sync.Target = max(s.Sync.Target, s.Node.Height)
	}
	if s.Node.Syncing { // whose pace is not electrod's to foresee
		s.Sync.SecondsLeft = 0
	}
	if err := d.ready(); err != nil {
		s.Ready = false
		s.Problem = err.Error()
	}

	v := d.feed.Acquire()
	defer v.Release()
	if v != nil { // a view is published only after the store is open
		d.addIndexStatus(&s, v)
	}
	return s
}

func (d *Daemon) activity() health.Activity {
	return health.Activity{
		Work:       d.progress.Report().Work,
		Steps:      d.followerHealth().Steps,
		Excused:    d.nodes.Monitor.Problem() != nil || d.dir.FullError() != nil || d.foldingToExit.Load(),
		OverMemory: residentMemory() > d.config().Memory+16*size.MiB,
	}
}

func syncStatus(report progress.Report) status.Sync {
	return status.Sync{
		Phase: report.Phase, Height: report.Height, Target: report.Target, Percent: report.Percent(),
		Rate: report.Rate, Unit: report.Unit, SecondsLeft: int64(report.Left.Seconds()),
	}
}

func (d *Daemon) nodeStatus() status.Node {
	n := d.nodes.Status()
	follower := d.follower.Load()
	switch {
	case !n.Reachable:
		n.ZMQ = "unknown while the node is away"
	case follower == nil:
		n.ZMQ = "not used until the first sync is over"
	case d.nodeWatcher.IsZMQDown() && follower.Health().ZMQ != live.ZMQWorking:
		n.ZMQ = "not connected, so the node is polled; electrod doctor says why"
	default:
		n.ZMQ = string(follower.Health().ZMQ)
	}
	return n
}

// addIndexStatus fills in what only an open index can say.
func (d *Daemon) addIndexStatus(s *status.Status, v *view.View) {
	s.Disk.Families = d.store.FamilySizes()
	runs := bulk.DiskUse(d.config().DataDir)
	if runs > 0 {
		s.Disk.Families["first sync"] = runs
	}

	s.SilentPayments = d.tweaksStatus(v.Chain)

	stats := d.store.FilterStats()
	s.Filters.Lookups = stats.Lookups
	s.Filters.Wasted = stats.Wasted
	s.Filters.Memory = stats.Memory

	s.Mempool.Count = v.Pool.Len()
	for _, bin := range v.Pool.FeeHistogram() {
		s.Mempool.VSize += bin.VSize
		s.Mempool.Histogram = append(s.Mempool.Histogram, [2]float64{bin.Rate, float64(bin.VSize)})
	}

	if s.Sync.Phase == progress.Serving {
		s.Sync.Height = v.Chain.Tip().Height
		s.Sync.Target = s.Sync.Height
		s.Sync.Percent = 100
	}
}

// residentMemory is 0 where there is no /proc.
func residentMemory() size.Bytes {
	self, _ := procfs.Self()
	stat, _ := self.Stat()
	return size.Bytes(stat.ResidentMemory())
}
