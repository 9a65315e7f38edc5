package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gobwas/ws"

	"electrod/internal/testkit/chaingen"
)

// gang is clients that come together, again and again, and all do the same.
type gang struct {
	name    string
	clients int
	dial    func(context.Context) (net.Conn, error)
	sends   []byte
	reads   bool
	stays   time.Duration // at most, and then hangs up whatever is still due

	visits atomic.Int64
}

func newCrowd(ports soakPorts, node *soakNode) []*gang {
	dialer := func(addr string) func(context.Context) (net.Conn, error) {
		return func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", addr) }
	}
	plain := dialer(ports.tcp)
	secure := dialer(ports.tls)
	web := dialer(ports.http)
	webSocket := func(ctx context.Context) (net.Conn, error) {
		conn, _, _, err := ws.Dial(ctx, "ws://"+ports.ws)
		return conn, err
	}
	heavy := node.heavy.TxHash().String()
	wide := node.wide.TxHash().String()
	txs := scatteredTxs(node, 20_000)
	busy := strconv.Quote(scriptOf(1))
	const long, short = 20 * time.Second, time.Second
	return []*gang{
		{name: "long-list", clients: 2, dial: plain, reads: true, stays: long,
			sends: requestLine("server.version", `"x",[`+strings.Repeat("1,", 5_000_000)+"1]")},
		{name: "subscriptions", clients: 2, dial: plain, reads: true, stays: 2 * long,
			sends: lines(subscribe, 1000, unusedParams(200_000))},
		{name: "full-batches", clients: 12, dial: plain, reads: true, stays: long,
			sends: lines(getHistory, 50_000, unusedParams(50_000))},
		{name: "verbose", clients: 16, dial: plain, reads: true, stays: long,
			sends: requestLine(getTx, strconv.Quote(heavy)+",true")},
		{name: "idle", clients: 1000, dial: plain, reads: true, stays: 2 * long, sends: []byte(greeting)},
		{name: "never-read", clients: 8, dial: plain, stays: long,
			sends: bytes.Repeat(requestLine(getHistory, busy), 5000)},
		{name: "half-lines", clients: 8, dial: plain, stays: long, sends: bytes.Repeat([]byte(" "), 4<<20)},
		{name: "long-handshakes", clients: 3000, dial: secure, stays: long, sends: halfHandshake()},
		{name: "half-handshakes", clients: 1000, dial: secure, stays: long, sends: halfHandshake()[:10_000]},
		{name: "pings", clients: 4, dial: webSocket, stays: long, sends: pings()},
		{name: "vanish-pipelined", clients: 2, dial: plain, stays: short, sends: lines(getTx, 1, txs)},
		{name: "vanish-batch", clients: 2, dial: plain, stays: short, sends: lines(getTx, 2000, txs[:2000])},
		{name: "http-idle", clients: 300, dial: web, reads: true, stays: long, sends: httpGet("/api/blocks/tip/height")},
		{name: "http-wide", clients: 16, dial: web, reads: true, stays: long, sends: httpGet("/api/tx/" + wide)},
		{name: "http-hex", clients: 64, dial: web, reads: true, stays: long, sends: httpGet("/api/tx/" + heavy + "/hex")},
		{name: "http-never-read", clients: 64, dial: web, stays: long, sends: httpGet("/api/tx/" + heavy + "/hex")},
		{name: "http-half-uploads", clients: 16, dial: web, stays: long, sends: halfUpload()},
		{name: "http-vanish", clients: 20, dial: web, stays: short / 10,
			sends: httpGet("/api/address/" + busyAddress(node) + "/txs")},
	}
}

// run pauses for a random time before each visit, so that the gangs meet in ever other ways. It fails only if the
// gang was never let in, as it would then have tried nothing.
func (g *gang) run(ctx context.Context) error {
	const longestPause = 20 * time.Second
	tried := false
	for {
		rest(ctx, rand.N(longestPause))
		if ctx.Err() != nil {
			break
		}
		var clients sync.WaitGroup
		for range g.clients {
			clients.Go(func() { g.visit(ctx) })
		}
		clients.Wait()
		tried = tried || ctx.Err() == nil
	}
	if tried && g.visits.Load() == 0 {
		return fmt.Errorf("no client of %s could connect", g.name)
	}
	return nil
}

// visit ignores errors: the server may refuse or drop these clients.
func (g *gang) visit(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, g.stays)
	defer cancel()
	conn, err := g.dial(ctx)
	if err != nil {
		return
	}
	g.visits.Add(1)
	go func() { _, _ = conn.Write(g.sends) }()
	if g.reads {
		go func() { _, _ = io.Copy(io.Discard, conn) }()
	}
	<-ctx.Done()
	_ = conn.Close()
}

func describeVisits(crowd []*gang) string {
	counts := make([]string, len(crowd))
	for i, g := range crowd {
		counts[i] = fmt.Sprint(g.name, " ", g.visits.Load())
	}
	return strings.Join(counts, ", ")
}

func lines(method string, batch int, params []string) []byte {
	return slices.Concat(newLoad("", method, batch, params).lines...)
}

func unusedParams(count int) []string {
	params := make([]string, count)
	for i := range params {
		params[i] = fmt.Sprintf(`"%064x"`, i)
	}
	return params
}

// scatteredTxs gives parameters for transactions of which no two in a row share a block.
func scatteredTxs(node *soakNode, count int) []string {
	full := node.model.Blocks[chaingen.Maturity+1:][:soakBlocks]
	params := make([]string, count)
	for i := range params {
		params[i] = strconv.Quote(full[i%len(full)].Transactions[i/len(full)].TxHash().String())
	}
	return params
}

func busyAddress(node *soakNode) string { return node.Network.Address(chaingen.Owner(1).Script()) }

// halfHandshake is three quarters of a TLS ClientHello of 64,000 bytes.
func halfHandshake() []byte {
	record := make([]byte, 5+16_000)
	copy(record, "\x16\x03\x01\x3e\x80")
	hello := bytes.Repeat(record, 3)
	copy(hello[5:], "\x01\x00\xfa\x00")
	return hello
}

func pings() []byte {
	ping := ws.MustCompileFrame(ws.MaskFrame(ws.NewPingFrame(make([]byte, 125))))
	return bytes.Repeat(ping, 100_000)
}

func httpGet(path string) []byte {
	return []byte("GET " + path + " HTTP/1.1\r\nHost: localhost\r\n\r\n")
}

func halfUpload() []byte {
	const head = "POST /api/tx HTTP/1.1\r\nHost: localhost\r\nContent-Length: 8000000\r\n\r\n"
	return []byte(head + strings.Repeat("0", 4_000_000))
}
