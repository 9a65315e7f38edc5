package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"

	"electrod/cmd/electrod/internal/config"
	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// loopbackInternet leads the name N.example, at 11.N.0.1, to a server on loopback. It tells that server who is calling.
type loopbackInternet struct {
	servers *sync.Map // their real addresses, by N
	caller  int
}

func (loopbackInternet) Resolve(_ context.Context, host string) ([]netip.Addr, error) {
	ip, err := netip.ParseAddr("11." + host[:1] + ".0.1")
	return []netip.Addr{ip}, err
}

func (i loopbackInternet) Dial(_ context.Context, to netip.AddrPort) (net.Conn, error) {
	address, _ := i.servers.Load(int(to.Addr().As4()[1]))
	conn, err := net.Dial("tcp", address.(string))
	if err == nil {
		_, err = fmt.Fprintf(conn, "PROXY TCP4 11.%d.0.1 %s 40000 %d\r\n", i.caller, to.Addr(), to.Port())
	}
	return conn, err
}

func (loopbackInternet) DialOnion(context.Context, string) (net.Conn, error) {
	return nil, errors.New("there is no Tor")
}

func TestThreeServersFindAndListEachOther(t *testing.T) {
	node := rigtest.Simnode(t, chain.Regtest, rigtest.Chain(chaingen.Shape{Txs: 20, TxsPerBlock: 5}))
	servers := new(sync.Map)
	var clients []*rig.Client
	for n := range 3 {
		address := rig.FreeAddr()
		servers.Store(n, address)
		adjust := func(c *config.Config, _ *plan) {
			c.Listen.TCP[0].Address = address
			c.Listen.Public = []string{fmt.Sprint(n, ".example:50001:t")}
			c.Limits.Proxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
			c.Discovery.Enabled = true
			c.Discovery.Announce = true
			c.Discovery.Seeds = []string{"0.example:50001:t"} // all that any of them knows
		}
		st := start(t, setup{node: &node.RPC, internet: loopbackInternet{servers, n}, adjust: adjust})
		clients = append(clients, st.dialFrom("127.0.0.2"))
		for asked, client := range clients {
			var want []string
			for other := range clients {
				if other != asked {
					want = append(want, fmt.Sprintf("[11.%d.0.1 %[1]d.example [v1.7 t50001]]", other))
				}
			}
			rigtest.Eventually(t, func() error { return listsPeers(client, want) })
		}
	}

	// What Fulcrum and ElectrumX check of a peer.
	var features map[string]any
	check(t, clients[1].Call(nil, "server.version", "Fulcrum", []string{"1.4", "1.6"}))
	check(t, clients[1].Call(&features, "server.features"))
	const want = "map[genesis_hash:0f9188f13cb7b2c71f2a335e3a4fc328bf5beb436012afca590b1a11466e2206 " +
		"hash_function:sha256 hosts:map[1.example:map[tcp_port:50001]] protocol_max:1.7 protocol_min:1.4 pruning:<nil> " +
		"server_version:ElectrumX-compatible electrod/test]"
	if fmt.Sprint(features) != want {
		t.Errorf("got %v", features)
	}
}

func listsPeers(client *rig.Client, want []string) error {
	var list []any
	if err := client.Call(&list, "server.peers.subscribe"); err != nil {
		return err
	}
	var got []string
	for _, entry := range list {
		got = append(got, fmt.Sprint(entry))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		return fmt.Errorf("the peers are %v, want %v", got, want)
	}
	return nil
}
