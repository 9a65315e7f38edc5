package discovery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"electrod/internal/chain"
	"electrod/internal/hosts"
)

var genesis = chain.Regtest.GenesisHash()

// mock is a server that is sound until a test changes its replies.
type mock struct {
	ip      string
	replies map[string]string // by method; "endless" and "silent" are what they say
}

func featuresOf(host string) string {
	const format = `{"genesis_hash":"%s","hosts":{%q:{"tcp_port":50001,"ssl_port":null}},` +
		`"protocol_max":"1.6","pruning":null}`
	return fmt.Sprintf(format, genesis, host)
}

// world is an Internet of mocks, in memory, and our own chain of 100 blocks.
type world struct {
	mocks map[string]*mock

	mu    sync.Mutex
	heard []string // each name resolved, address dialled and announcement
}

func (w *world) add(host, ip string) map[string]string {
	w.mocks[host] = &mock{ip, map[string]string{
		"server.version": `["mock","1.4"]`, "server.features": featuresOf(host), "server.peers.subscribe": "[]",
		"blockchain.headers.subscribe": `{"height":95}`, "blockchain.block.header": fmt.Sprintf(`"55%0158d"`, 0),
		"server.add_peer": "true",
	}}
	return w.mocks[host].replies
}

func (w *world) note(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.heard = append(w.heard, text)
}

func (w *world) count(text string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Count(strings.Join(w.heard, "\n"), text)
}

func (*world) Height() (chain.Height, error)               { return 100, nil }
func (*world) Header(h chain.Height) (chain.Header, error) { return chain.Header{byte(h)}, nil }

func (w *world) Resolve(_ context.Context, host string) ([]netip.Addr, error) {
	w.note("resolve " + host)
	if w.mocks[host] == nil {
		return nil, errors.New("no such host")
	}
	return []netip.Addr{netip.MustParseAddr(w.mocks[host].ip)}, nil
}

func (w *world) Dial(_ context.Context, address netip.AddrPort) (net.Conn, error) {
	w.note("dial " + address.String())
	for _, m := range w.mocks {
		if m.ip == address.Addr().String() {
			return w.serve(m), nil
		}
	}
	return nil, errors.New("no route")
}

func (w *world) DialOnion(_ context.Context, hostPort string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(hostPort)
	return w.serve(w.mocks[host]), nil
}

func (w *world) serve(m *mock) net.Conn {
	ours, theirs := net.Pipe()
	go func() {
		var request struct {
			Method     string
			ID, Params json.RawMessage
		}
		for in := json.NewDecoder(theirs); in.Decode(&request) == nil; {
			if request.Method == "server.add_peer" {
				w.note("announce " + string(request.Params))
			}
			switch reply := m.replies[request.Method]; reply {
			case "silent":
			case "endless":
				for _, err := io.WriteString(theirs, `{"result":[`); err == nil; {
					_, err = io.WriteString(theirs, strings.Repeat("1,", 1000))
				}
			default:
				_, _ = fmt.Fprintf(theirs, `{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", request.ID, reply)
			}
		}
	}()
	return ours
}

func (w *world) run(t *testing.T, announce bool, seeds ...string) *Table {
	c := Config{
		Genesis: genesis, Seeds: hosts.Hosts{}, UsualPorts: hosts.Ports{TCP: 50001}, Announce: announce, Onions: true,
		Internet: w, Chain: w, Log: slog.New(slog.DiscardHandler),
		Features: func() map[string]any { return map[string]any{"hosts": hosts.Hosts{"us.example": {TCP: 50001}}} },
	}
	for _, seed := range seeds {
		c.Seeds[seed] = hosts.Ports{TCP: 50001}
	}
	table := New(c)
	go table.Run(t.Context())
	return table
}

func expectListed(t *testing.T, table *Table, after time.Duration, want ...string) {
	t.Helper()
	time.Sleep(after)
	synctest.Wait()
	var got []string
	for _, entry := range table.HandOut() {
		got = append(got, entry[1].(string))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("handed out %v, want %v; known: %+v", got, want, table.List())
	}
}

func TestOnlySoundPeersAreHandedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{mocks: map[string]*mock{}}
		w.add("sound.example", "11.0.0.1")
		w.add("private.example", "10.0.0.1")
		w.add("mapped.example", "::ffff:127.0.0.1")
		altered := func(host, old, by string) string { return strings.Replace(featuresOf(host), old, by, 1) }
		for i, fault := range [][3]string{
			{"genesis.example", "server.features", altered("genesis.example", "0f", "00")},
			{"fork.example", "blockchain.block.header", fmt.Sprintf(`"56%0158d"`, 0)},
			{"stale.example", "blockchain.headers.subscribe", `{"height":94}`},
			{"ahead.example", "blockchain.headers.subscribe", `{"height":106}`},
			{"host.example", "server.features", featuresOf("other.example")},
			{"port.example", "server.features", altered("port.example", "50001", "50003")},
			{"pruned.example", "server.features", altered("pruned.example", `"pruning":null`, `"pruning":1000`)},
			{"endless.example", "server.peers.subscribe", "endless"},
			{"silent.example", "server.features", "silent"},
			{"garbage.example", "server.version", "}{"},
		} {
			w.add(fault[0], fmt.Sprintf("%d.0.0.1", 12+i))[fault[1]] = fault[2]
		}
		table := w.run(t, false, slices.Collect(maps.Keys(w.mocks))...)
		expectListed(t, table, 5*time.Minute, "sound.example")
		for _, p := range table.List() {
			if p.Verified == (p.Problem != "") {
				t.Errorf("%+v was not tried", p)
			}
		}
		if got := fmt.Sprint(table.HandOut()); got != "[[11.0.0.1 sound.example [v1.6 t50001]]]" {
			t.Errorf("got %s", got)
		}
		if w.count("dial 10.")+w.count("127.")+w.count("announce") > 0 {
			t.Errorf("a private address was dialled, or the server announced itself: %q", w.heard)
		}
		w.mu.Lock() // which the next dial takes
		w.mocks["sound.example"].replies["blockchain.headers.subscribe"] = `{"height":1}`
		w.mu.Unlock()
		expectListed(t, table, recheckEvery)
	})
}

func TestListsLeadToPeersButNotToPrivatePortsOrTheResolver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{mocks: map[string]*mock{}}
		onion := strings.Repeat("a", 56) + ".onion"
		w.add(onion, "")
		w.add("b.example", "12.0.0.1")["server.peers.subscribe"] = `[["","us.example",["t"]]]`
		w.add("a.example", "11.0.0.1")["server.peers.subscribe"] = fmt.Sprintf(`[["","B.example",["v1.4","t"]],
			["","%[1]s",["t50001"]], ["","%[1]s.",["t"]], ["","192.168.0.1",["t"]], ["","mail.example",["t25"]],
			[1,2,3]]`, onion)
		table := w.run(t, true, "a.example")
		expectListed(t, table, time.Minute, "a.example", onion, "b.example")
		if len(table.List()) != 3 || w.count("onion") > 0 || w.count(`announce [{"hosts":{"us.example"`) != 1 {
			t.Errorf("known: %+v; heard: %q", table.List(), w.heard)
		}
	})
}

func TestAClaimHoldsOnlyFromItsOwnAddressAndNotTooOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{mocks: map[string]*mock{}}
		for i, host := range []string{"a.example", "b.example", "c.example"} {
			w.add(host, fmt.Sprint("11.0.0.", i+1))
		}
		table := w.run(t, false)
		suggest := func(host, from string) bool { return table.Suggest(featuresOf(host), netip.MustParseAddr(from)) }
		if !suggest("a.example", "13.0.0.1") || suggest("b.example", "13.0.0.1") || suggest("localhost", "13.0.0.2") {
			t.Error("a first claim was refused, or a second or a local one taken")
		}
		expectListed(t, table, time.Minute)
		suggest("a.example", "11.0.0.1")
		expectListed(t, table, time.Minute, "a.example")
		suggest("b.example", "11.0.0.2")
		suggest("c.example", "11.0.0.3")
		time.Sleep(time.Minute)
		if len(table.HandOut()) != 2 || w.count("dial") != 3 {
			t.Errorf("of one /16, handed out %v after %q", table.HandOut(), w.heard)
		}
	})
}
