package limits

import (
	"errors"
	"net/netip"
	"sync"
	"time"
)

const (
	// trustedSpare is how many descriptors strangers must leave for trusted clients.
	trustedSpare = 8
	// forgetEvery is how often addresses that are gone and owe nothing are forgotten.
	forgetEvery = 10 * time.Second
)

var (
	errDescriptors = errors.New(
		"refusing clients to keep file descriptors for the index; raise the process's open-file limit")
	errConnections = errors.New("refusing clients: limits.max_connections is reached")
	errPerAddress  = errors.New("refusing a client: limits.max_connections_per_address is reached")
)

// origin tells a trusted address from the same one on an untrusted listener.
type origin struct {
	network netip.Prefix
	trusted bool
}

// clientAddr is one client address, or one IPv6 /64. It is remembered until its
// allowance is full again, so that reconnecting gains nothing.
type clientAddr struct {
	origin
	turn chan struct{} // held while one of its clients has a core, or queues for one

	// Guarded by quotas.mu.
	conns     int
	allowance time.Duration // of work; negative when it has had more than its share
	updated   time.Time
}

// quotas counts connections and work by address.
type quotas struct {
	mu       sync.Mutex
	config   Config
	addrs    map[origin]*clientAddr
	conns    int
	forgotAt time.Time
}

func newQuotas(config Config) *quotas {
	return &quotas{config: config, addrs: map[origin]*clientAddr{}}
}

func (q *quotas) apply(config Config) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.config = config
}

// admit counts a new connection, or says why not.
func (q *quotas) admit(ip netip.Addr, mayTrust bool, now time.Time) (*clientAddr, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	from := origin{netip.PrefixFrom(ip, ip.BitLen()), mayTrust && Within(q.config.Trusted, ip)}
	if ip.Is6() && !from.trusted {
		from.network = netip.PrefixFrom(ip, 64).Masked()
	}
	q.forgetLocked(now)
	addr := q.addrs[from]
	if addr == nil {
		addr = &clientAddr{origin: from, turn: make(chan struct{}, 1), allowance: q.config.WorkBurst, updated: now}
	}
	if err := q.checkRoomLocked(addr); err != nil {
		return nil, err
	}
	q.addrs[from] = addr
	q.conns++
	addr.conns++
	return addr, nil
}

func (q *quotas) checkRoomLocked(addr *clientAddr) error {
	switch {
	case q.conns >= q.config.Descriptors:
		return errDescriptors
	case addr.trusted:
		return nil
	case q.conns >= q.config.Descriptors-trustedSpare:
		return errDescriptors
	case q.conns >= q.config.Connections:
		return errConnections
	case addr.conns >= q.config.ConnectionsPerAddress:
		return errPerAddress
	}
	return nil
}

func (q *quotas) leave(addr *clientAddr) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.conns--
	addr.conns--
}

func (q *quotas) forgetLocked(now time.Time) {
	if now.Sub(q.forgotAt) <= forgetEvery {
		return
	}
	q.forgotAt = now
	for from, addr := range q.addrs {
		q.refillLocked(addr, now)
		if addr.conns == 0 && addr.allowance == q.config.WorkBurst {
			delete(q.addrs, from)
		}
	}
}

func (q *quotas) refillLocked(addr *clientAddr, now time.Time) {
	if !now.After(addr.updated) {
		return
	}
	earned := time.Duration(float64(now.Sub(addr.updated)) * q.config.WorkShare)
	addr.allowance = min(addr.allowance+earned, q.config.WorkBurst)
	addr.updated = now
}

// charge books work that was done for an address, and returns how long it must wait for more.
func (q *quotas) charge(addr *clientAddr, work time.Duration, now time.Time) time.Duration {
	if addr.trusted {
		return 0
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.refillLocked(addr, now)
	addr.allowance -= work
	debt := max(0, -addr.allowance)
	return time.Duration(float64(debt) / q.config.WorkShare)
}
