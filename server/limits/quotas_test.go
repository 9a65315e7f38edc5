package limits

import (
	"errors"
	"net/netip"
	"testing"
	"time"
)

var noon = time.Date(2026, time.January, 1, 12, 0, 0, 0, time.UTC)

func TestConnectionQuotas(t *testing.T) {
	type arrival struct {
		ip   string
		want error
	}
	for _, c := range []struct {
		name                         string
		descriptors, all, perAddress int
		arrivals                     []arrival
	}{
		{"per address", 100, 100, 2, []arrival{
			{stranger, nil}, {stranger, nil}, {stranger, errPerAddress}, {neighbour, nil},
		}},
		{"IPv4 on an IPv6 socket", 100, 100, 1, []arrival{
			{stranger, nil}, {"::ffff:" + stranger, errPerAddress}, {"::ffff:" + neighbour, nil},
		}},
		{"an IPv6 /64 is one address", 100, 100, 1, []arrival{
			{"2001:db8::1", nil}, {"2001:db8::ffff:0:0:2", errPerAddress}, {"2001:db8:0:1::1", nil},
		}},
		{"in all", 100, 2, 100, []arrival{{trusted, nil}, {stranger, nil}, {neighbour, errConnections}}},
		{"the trusted are spared", 100, 1, 1, []arrival{
			{trusted, nil}, {trusted, nil}, {"fd00::1", nil}, {"fd00::1%eth0", nil},
		}},
		{"strangers leave eight descriptors", 9, 100, 100, []arrival{
			{stranger, nil}, {neighbour, errDescriptors}, {trusted, nil},
		}},
		{"descriptors bound the trusted too", 2, 100, 100, []arrival{
			{trusted, nil}, {trusted, nil}, {trusted, errDescriptors},
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			config := roomy()
			config.Descriptors = c.descriptors
			config.Connections = c.all
			config.ConnectionsPerAddress = c.perAddress
			q := newQuotas(config)
			for round := range 2 { // those who leave give their places back
				var admitted []*clientAddr
				for i, a := range c.arrivals {
					addr, err := q.admit(AddrPortOf((&socket{ip: a.ip}).RemoteAddr()).Addr(), true, noon)
					if !errors.Is(err, a.want) {
						t.Fatalf("round %d, arrival %d: %v, want %v", round, i, err, a.want)
					}
					if err == nil {
						admitted = append(admitted, addr)
					}
				}
				for _, addr := range admitted {
					q.leave(addr)
				}
			}
		})
	}
}

// quarterShare earns a second of work in four, and saves up two at most.
func quarterShare() Config {
	config := roomy()
	config.WorkShare = 0.25
	config.WorkBurst = 2 * time.Second
	return config
}

func arrive(t *testing.T, q *quotas, ip string, at time.Time) *clientAddr {
	t.Helper()
	addr, err := q.admit(netip.MustParseAddr(ip), true, at)
	if err != nil {
		t.Fatal(err)
	}
	return addr
}

func TestWorkAllowance(t *testing.T) {
	type charge struct{ at, work, wait time.Duration } // in seconds
	for _, c := range []struct {
		name, ip string
		charges  []charge
	}{
		{"the burst is free", stranger, []charge{{0, 1, 0}, {0, 1, 0}}},
		{"debt is waited out at the share", stranger, []charge{{0, 3, 4}, {1, 0, 3}, {4, 0, 0}, {4, 1, 4}}},
		{"no more than the burst is saved", stranger, []charge{{1000, 3, 4}}},
		{"a charge that comes late earns nothing", stranger, []charge{{8, 3, 4}, {4, 0, 4}, {8, 0, 4}}},
		{"the trusted never wait", trusted, []charge{{0, 1000, 0}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			q := newQuotas(quarterShare())
			addr := arrive(t, q, c.ip, noon)
			for i, charge := range c.charges {
				wait := q.charge(addr, charge.work*time.Second, noon.Add(charge.at*time.Second))
				if wait != charge.wait*time.Second {
					t.Errorf("charge %d: wait %s, want %d s", i, wait, charge.wait)
				}
			}
		})
	}
}

func TestAnAddressIsRememberedUntilItOwesNothing(t *testing.T) {
	q := newQuotas(quarterShare())
	addr := arrive(t, q, stranger, noon)
	q.charge(addr, 32*time.Second, noon) // a debt of 30 s, which takes two minutes
	q.leave(addr)

	later := noon.Add(time.Minute)
	addr = arrive(t, q, stranger, later)
	wait := q.charge(addr, 0, later)
	if wait != time.Minute {
		t.Errorf("after reconnecting, it must wait %s", wait)
	}
	q.leave(addr)

	arrive(t, q, neighbour, noon.Add(time.Hour))
	arrive(t, q, trusted, noon.Add(2*time.Hour))
	if len(q.addrs) != 2 {
		t.Errorf("%d addresses are remembered, want the two that are connected", len(q.addrs))
	}
}
