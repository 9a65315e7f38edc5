package daemon

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/cmd/electrod/internal/config"
	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

const ping = `{"id":0,"method":"server.ping"}`

var (
	busyChain = sync.OnceValue(func() []*wire.MsgBlock {
		return rigtest.Chain(chaingen.Shape{Txs: 8000, TxsPerBlock: 400})
	})
	busyScript     = model.ScriptHash(chaingen.Owner(1).Script()) // has about 150 kB of history
	historyRequest = `{"id":1,"method":"blockchain.scripthash.get_history","params":["` + busyScript + `"]}`
)

func startLimited(t *testing.T, adjust func(*config.Config, *plan)) (*stack, *rigtest.Log) {
	sim := rigtest.Simnode(t, chain.Regtest, busyChain())
	st := start(t, setup{node: &sim.RPC, adjust: adjust})
	return st, st.logged
}

// connectFrom uses another loopback address. Only 127.0.0.1 is trusted.
func (st *stack) connectFrom(ip string) *net.TCPConn {
	st.t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(ip)}}
	conn, err := dialer.Dial("tcp", st.addr)
	check(st.t, err)
	check(st.t, conn.SetDeadline(time.Now().Add(rigtest.Patience)))
	st.t.Cleanup(func() { _ = conn.Close() })
	return conn.(*net.TCPConn)
}

func (st *stack) dialFrom(ip string) *rig.Client {
	c := rig.NewClient(st.connectFrom(ip))
	st.t.Cleanup(c.Close)
	return c
}

func expectReply(t *testing.T, c *rig.Client, request, want string) {
	t.Helper()
	reply, err := c.Exchange([]byte(request))
	if err != nil || !bytes.Contains(reply, []byte(want)) {
		t.Errorf("%.80s: got %.300s (%v), want %s", request, reply, err, want)
	}
}

func TestSizeLimitsGiveErrorsAndKeepTheSession(t *testing.T) {
	st, _ := startLimited(t, func(c *config.Config, _ *plan) {
		c.Limits.MaxLine = 300 * size.KiB
		c.Limits.MaxBatch = 3000
		c.Limits.MaxReply = 100 * size.KiB
		c.Limits.MaxSubscriptions = 2
	})
	c := st.dial()
	whole := rigtest.Model(t, busyChain()).Answers(busyScript).History
	const (
		lineTooLarge    = `"code":-32600,"message":"request too large (over 300 KiB)"},"id":null`
		historyTooLarge = `{"jsonrpc":"2.0","error":{"code":10001,"message":"history too large"},"id":1}`
		memberTooLarge  = `response too large; ask for less at a time"},"id":1},{"jsonrpc":"2.0","result":null,"id":0}]`
	)
	expectReply(t, c, strings.Repeat(" ", 400_000)+ping, lineTooLarge)
	expectReply(t, c, strings.Repeat("[", 100_000)+strings.Repeat("]", 100_000), `"code":-32700`)
	expectReply(t, c, "["+strings.Repeat("1,", 3000)+"1]", `{"code":4,"message":"Batch limit exceeded"}`)
	expectReply(t, c, historyRequest, historyTooLarge)
	expectReply(t, c, "["+historyRequest+","+ping+"]", memberTooLarge)

	var paged []model.HistoryItem
	for from := 0; from < len(busyChain()); from += 7 {
		var page []model.HistoryItem
		check(t, c.Call(&page, "blockchain.scripthash.get_history", busyScript, from, from+7))
		paged = append(paged, page...)
	}
	var status string
	check(t, c.Call(&status, "blockchain.scripthash.subscribe", busyScript))
	if !slices.Equal(paged, whole) || status != model.Status(whole) {
		t.Errorf("paged %d entries of %d, or the status is wrong", len(paged), len(whole))
	}
	for i, allowed := range []bool{true, true, false} {
		script := strings.Repeat(fmt.Sprint(i/2), 64) // the second repeats the first, which costs nothing
		err := c.Call(nil, "blockchain.scripthash.subscribe", script)
		if (err == nil) != allowed {
			t.Errorf("subscription %d: %v", i, err)
		}
	}
}

func TestWhatRealWalletsNeedFits(t *testing.T) {
	rigtest.SkipIfShort(t)
	st, _ := startLimited(t, nil)
	c := st.dial()
	var members []string
	for i := 0; i < 6000; i += 3 {
		good := fmt.Sprintf(`{"id":%d,"method":"server.ping"}`, i)
		unknown := fmt.Sprintf(`{"id":%d,"method":"?"}`, i+1)
		malformed := `"?"`
		members = append(members, good, unknown, malformed)
	}
	reply, err := c.Exchange([]byte("[" + strings.Join(members, ",") + "]"))
	check(t, err)
	var replies []struct{ ID, Error any }
	check(t, json.Unmarshal(reply, &replies))
	if len(replies) != 6000 {
		t.Fatalf("%d replies", len(replies))
	}
	for i, r := range replies {
		if (r.Error == nil) != (i%3 == 0) || (r.ID == float64(i)) != (i%3 < 2) {
			t.Fatalf("reply %d of %d: %v", i, len(replies), r)
		}
	}

	for batch := range 4 {
		var requests []rig.Request
		for i := range 25_000 {
			script := fmt.Sprintf("%032x%032x", batch, i)
			requests = append(requests, rig.Request{Method: "blockchain.scripthash.subscribe", Params: []any{script}})
		}
		check(t, c.Batch(requests))
	}

	huge := chaingen.Spend([]chaingen.Coin{{}}, chaingen.Owner(1).Pay(1))
	huge.TxIn[0].Witness[0] = make([]byte, 3_990_000)
	err = c.Call(nil, "blockchain.transaction.broadcast", hexOf(huge))
	if err == nil || !strings.Contains(err.Error(), "missingorspent") {
		t.Errorf("a 4 MB transaction did not reach the node: %v", err)
	}
}

func TestANotificationEchoesTheSpelling(t *testing.T) {
	blocks := rigtest.Chain(chaingen.Shape{TxsPerBlock: 1})
	sim := rigtest.Simnode(t, chain.Regtest, blocks[:1])
	st := start(t, setup{node: &sim.RPC})
	spelling := strings.ToUpper(busyScript)
	upper := st.dial()
	check(t, upper.Call(nil, "blockchain.scripthash.subscribe", spelling))
	gone := st.dial()
	check(t, gone.Call(nil, "blockchain.scripthash.subscribe", busyScript))
	check(t, gone.Call(nil, "blockchain.scripthash.unsubscribe", busyScript))

	rigtest.Submit(t, &sim.RPC, blocks[1])
	st.reach(rigtest.Model(t, blocks[:2]))
	check(t, upper.Call(nil, "server.features"))
	check(t, gone.Call(nil, "server.features"))
	heard := upper.Heard()
	if len(heard) != 1 || string(heard[0].Params[0]) != `"`+spelling+`"` {
		t.Errorf("heard %s", heard)
	}
	if heard := gone.Heard(); len(heard) > 0 {
		t.Errorf("heard %s after unsubscribing", heard)
	}
}

func TestAHalfClosedClientGetsEveryReply(t *testing.T) {
	st, _ := startLimited(t, nil)
	conn := st.connectFrom("127.0.0.2")
	requests := strings.Repeat(historyRequest+"\r\n", 99) + historyRequest // the last has no line end
	_, err := io.WriteString(conn, requests)
	check(t, err)
	check(t, conn.CloseWrite())
	text, err := io.ReadAll(conn)
	check(t, err)
	first, _, _ := strings.Cut(string(text), "\n")
	if len(first) < 100_000 || string(text) != strings.Repeat(first+"\n", 100) {
		t.Errorf("want one long reply 100 times; got %d bytes, of which the first reply is %d", len(text), len(first))
	}
}

func TestAPingOvertakesASlowRequest(t *testing.T) {
	sim := rigtest.Simnode(t, chain.Regtest, busyChain()[:5])
	release := make(chan struct{})
	proxy := rig.StartProxy(&sim.RPC)
	defer proxy.Close()
	st := start(t, setup{node: &proxy.RPC})
	defer st.stop()
	proxy.Set(func(w http.ResponseWriter, r *http.Request, text string, node http.Handler) {
		if strings.Contains(text, "estimatesmartfee") {
			<-release
		}
		node.ServeHTTP(w, r)
	})
	c := st.dial()
	const quick = `{"id":1,"method":"server.donation_address"}`
	const slow = `{"id":2,"method":"blockchain.estimatefee","params":[2]}`
	expectReply(t, c, quick+"\n"+slow, `"id":1`)
	expectReply(t, c, ping, `"id":0`)
	close(release)
	reply, err := c.Reply()
	if !bytes.Contains(reply, []byte(`"result":-1,"id":2`)) {
		t.Errorf("the slow request got %s, %v", reply, err)
	}
	expectReply(t, c, `{"id":3,"method":"server.donation_address"}`, `"id":3`) // not the ping's reply again
}

func TestConnectionQuotasSpareTrustedClients(t *testing.T) {
	st, log := startLimited(t, func(c *config.Config, p *plan) {
		c.Limits.MaxConnections = 3
		c.Limits.MaxConnectionsPerAddress = 2
		p.clientDescriptors = 14
	})
	admitted := func(ip string) (*rig.Client, bool) {
		c := st.dialFrom(ip)
		return c, c.Call(nil, "server.ping") == nil
	}
	var first *rig.Client
	rigtest.Eventually(t, func() error { // once the connection that start used is gone
		var clients []*rig.Client
		var got []bool
		for _, ip := range []string{"127.0.0.2", "127.0.0.2", "127.0.0.2", "127.0.0.3", "127.0.0.4"} {
			c, ok := admitted(ip)
			clients = append(clients, c)
			got = append(got, ok)
		}
		first = clients[0]
		if slices.Equal(got, []bool{true, true, false, true, false}) {
			return nil
		}
		for _, c := range clients {
			c.Close()
		}
		return fmt.Errorf("admitted %v", got)
	})
	check(t, log.Says("max_connections_per_address is reached")())
	check(t, log.Says("max_connections is reached")())
	first.Close()
	rigtest.Eventually(t, func() error { return st.dialFrom("127.0.0.4").Call(nil, "server.ping") })
	for i := 3; i <= 14; i++ {
		_, ok := admitted("127.0.0.1")
		if ok != (i < 14) {
			t.Errorf("trusted connection %d: admitted=%v", i+1, ok)
		}
	}
	check(t, log.Says("file descriptors")())
}

// At this rate the address's debt lasts for days, so any answer to it is an escape.
func TestAThrottledAddressCannotEscapeByReconnecting(t *testing.T) {
	st, log := startLimited(t, func(c *config.Config, _ *plan) {
		c.Limits.WorkBurst = 20 * time.Millisecond
		c.Limits.WorkShare = 1e-9
	})
	hog := st.connectFrom("127.0.0.2")
	go func() { _, _ = io.Copy(io.Discard, hog) }()
	_, err := io.WriteString(hog, strings.Repeat(historyRequest+"\n", 1000))
	check(t, err)
	rigtest.Eventually(t, log.Says("over limits.work_share"))
	check(t, hog.Close())

	again := st.dialFrom("127.0.0.2")
	check(t, again.Send([]byte(`{"id":1,"method":"server.features"}`)))
	expectReply(t, again, ping, `"id":0`) // only the ping, out of turn
	check(t, st.dialFrom("127.0.0.3").Call(nil, "server.features"))
	trusted := st.dial()
	for range 100 {
		check(t, trusted.Call(nil, "blockchain.scripthash.get_history", busyScript))
	}
	expectReply(t, again, ping, `"id":0`)
}

// flood asks for far more than the kernel's buffers hold, and reads nothing.
func (st *stack) flood(ip string) *net.TCPConn {
	conn := st.connectFrom(ip)
	batch := "[" + strings.Repeat(historyRequest+",", 29) + historyRequest + "]\n"
	_, err := io.WriteString(conn, strings.Repeat(batch, 10))
	check(st.t, err)
	return conn
}

func TestAClientThatDoesNotReadIsDropped(t *testing.T) {
	st, log := startLimited(t, func(c *config.Config, _ *plan) { c.Limits.WriteTimeout = 300 * time.Millisecond })
	conn := st.flood("127.0.0.1")
	rigtest.Eventually(t, log.Says("does not read its replies"))
	text, _ := io.ReadAll(conn)
	if bytes.Count(text, []byte("\n")) >= 10 {
		t.Error("it got every reply")
	}
}

func TestStalledClientsGiveWayWhenMemoryIsShort(t *testing.T) {
	st, log := startLimited(t, func(_ *config.Config, p *plan) { p.clients = 8 * size.MiB })
	flood := st.flood("127.0.0.1")
	halfLine := st.connectFrom("127.0.0.1")
	_, err := halfLine.Write(make([]byte, 1<<20))
	check(t, err)
	c := st.dial()
	history := rig.Request{Method: "blockchain.scripthash.get_history", Params: []any{busyScript}}
	requests := slices.Repeat([]rig.Request{history}, 30)
	saysShort := log.Says("memory for clients is short")
	rigtest.Eventually(t, func() error { return errors.Join(c.Batch(requests), saysShort()) })
	expectReply(t, c, "["+strings.Repeat("1,", 45_000)+"1]", "Batch limit exceeded") // short, but its errors would not be

	// Until the others are gone, memory is only short.
	check(t, errors.Join(flood.SetLinger(0), flood.Close(), halfLine.Close()))
	rigtest.Eventually(t, func() error {
		err := c.Batch(slices.Repeat(requests, 4))
		if err == nil {
			t.Fatal("a trusted client went over the bound on memory")
		}
		if strings.Contains(err.Error(), "response too large") {
			return nil
		}
		return err
	})
}

func TestSilentClientsAreDropped(t *testing.T) {
	st, _ := startLimited(t, func(c *config.Config, _ *plan) {
		c.Limits.IdleTimeout = 2 * time.Second
		c.Limits.HandshakeTimeout = 100 * time.Millisecond
	})
	for _, addr := range []string{st.addr, st.wsAddr} {
		st.addr = addr
		_, err := io.ReadAll(st.connectFrom("127.0.0.1"))
		check(t, err)
	}
}
