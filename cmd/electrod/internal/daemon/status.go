package daemon

import (
	"errors"
	"net"

	"github.com/prometheus/procfs"

	"electrod/cmd/electrod/internal/config"
	"electrod/cmd/electrod/internal/health"
	"electrod/internal/progress"
	"electrod/internal/size"
	"electrod/internal/status"
	"electrod/node"
	"electrod/server"
	"electrod/store"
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

// reporter gathers the status of the parts.
type reporter struct{ daemon *Daemon }

func (d *Daemon) reporter() reporter { return reporter{d} }

// faults lists the reasons for not being ready that waiting does not cure.
func (r reporter) faults() []string {
	faults := r.daemon.troubles.Texts(status.Failure)
	problem := r.daemon.nodes.Monitor.Problem()
	if node.FaultOf(problem).Lasting() {
		faults = append(faults, problem.Error())
	}
	if err := r.daemon.dir.FullError(); err != nil {
		faults = append(faults, err.Error())
	}
	return faults
}

func (r reporter) warnings() []string {
	warnings := append(r.daemon.troubles.Texts(status.Warning), r.daemon.nodes.SpareWarnings()...)
	if r.daemon.followerHealth().ZMQ == live.ZMQSilent {
		warnings = append(warnings, live.SilentZMQWarning)
	}
	return warnings
}

func (r reporter) status() status.Status {
	c := r.daemon.config()
	s := status.Status{
		Version:  r.daemon.version,
		Network:  c.Network.Name,
		Ready:    true,
		Faults:   r.faults(),
		Warnings: r.warnings(),
		Sync:     syncStatus(r.daemon.progress.Report()),
		Node:     r.nodeStatus(),
		Mempool:  status.Mempool{Histogram: [][2]float64{}},
		Disk:     status.Disk{Families: map[string]size.Bytes{}, Free: r.daemon.dir.FreeSpace()},
		Memory:   status.Memory{Used: residentMemory(), Limit: c.Memory},
		Filters:  status.Filters{Policy: c.Index.FilterPolicy},
		Listen:   r.listenStatus(),
		Clients:  server.Summarise(r.daemon.server.Clients()),
	}
	if s.Sync.Phase != progress.Serving && s.Sync.Phase != progress.Migrating {
		s.Sync.Target = max(s.Sync.Target, s.Node.Height)
	}
	if s.Node.Syncing { // whose pace is not electrod's to foresee
		s.Sync.SecondsLeft = 0
	}
	if err := r.daemon.ready(); err != nil {
		s.Ready = false
		s.Problem = err.Error()
	}

	v := r.daemon.feed.Acquire()
	defer v.Release()
	if v != nil { // a view is published only after the store is open
		r.addIndexStatus(&s, v)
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

func (r reporter) nodeStatus() status.Node {
	n := r.daemon.nodes.Status()
	follower := r.daemon.follower.Load()
	switch {
	case !n.Reachable:
		n.ZMQ = "unknown while the node is away"
	case follower == nil:
		n.ZMQ = "not used until the first sync is over"
	case r.daemon.nodeWatcher.IsZMQDown() && follower.Health().ZMQ != live.ZMQWorking:
		n.ZMQ = "not connected, so the node is polled; electrod doctor says why"
	default:
		n.ZMQ = string(follower.Health().ZMQ)
	}
	return n
}

// addIndexStatus fills in what only an open index can say.
func (r reporter) addIndexStatus(s *status.Status, v *view.View) {
	s.Disk.Families = r.daemon.store.FamilySizes()
	runs := bulk.DiskUse(r.daemon.config().DataDir)
	if runs > 0 {
		s.Disk.Families["first sync"] = runs
	}

	s.SilentPayments = r.tweaksStatus(v.Chain)

	stats := r.daemon.store.FilterStats()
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

// listenStatus leaves out Unix sockets, which no wallet can use.
func (r reporter) listenStatus() status.Listen {
	l := &r.daemon.config().Listen
	s := status.Listen{
		TCP: widest(l.TCP), TLS: widest(l.TLS), Ports: []status.Port{},
		Fingerprint: r.daemon.certificate.Fingerprint(), Public: r.daemon.config().PublicNames(),
	}
	for _, p := range []port{{name: "tls", listeners: l.TLS}, {name: "tcp", listeners: l.TCP},
		{name: "wss", listeners: l.WSS}, {name: "ws", listeners: l.WS}} {
		for _, listener := range p.listeners {
			if listener.Network == "tcp" {
				s.Ports = append(s.Ports, status.Port{Kind: p.name, Address: listener.Address})
			}
		}
	}
	return s
}

// widest prefers an address that other machines can reach.
func widest(listeners []config.Listener) string {
	for _, l := range listeners {
		host, _, _ := net.SplitHostPort(l.Address)
		if l.Network == "tcp" && !status.IsLoopback(host) {
			return l.Address
		}
	}
	return config.FirstTCP(listeners)
}

// tweaksStatus is nil unless silent payments are on.
func (r reporter) tweaksStatus(index *store.Snapshot) *status.SilentPayments {
	covered, exists := index.TweaksHeight()
	if !exists || !r.daemon.config().Index.SilentPayments {
		return nil
	}
	return &status.SilentPayments{Height: max(covered, 0), Target: index.Tip().Height}
}
