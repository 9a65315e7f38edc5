package electrum

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"github.com/tidwall/gjson"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rigtest"
	"electrod/query/querytest"
)

func batchLine(count int, member func(i int) string) string {
	members := make([]string, count)
	for i := range members {
		members[i] = member(i)
	}
	return "[" + strings.Join(members, ",") + "]"
}

func aboutUnused(method string) func(int) string {
	return func(i int) string { return request("scripthash."+method, fmt.Sprintf("%064x", i)) }
}

func about(owner chaingen.Owner, method string) string {
	return request("scripthash."+method, model.ScriptHash(owner.Script()))
}

func TestLimitsAtTheirEdges(t *testing.T) {
	b := querytest.NewBuilder()
	b.PayOften(1, 1000)
	for len(b.Blocks) < 2018 {
		b.Mine()
	}
	f := newFixture(t, b.Blocks)
	expect := func(line, want string, times int) string {
		t.Helper()
		reply := ask(f.service.NewSession(new(testConn)), line)
		if strings.Count(reply, want) != times {
			t.Errorf("%.100s: got %.200s, want %s %d times", line, reply, want, times)
		}
		return reply
	}

	limits := f.service.limits()
	expect(batchLine(limits.Batch, aboutUnused("get_history")), `"result":[]`, limits.Batch)
	expect(batchLine(limits.Batch+1, aboutUnused("get_history")), "Batch limit exceeded", 1)

	expect(batchLine(limits.Subscriptions, aboutUnused("subscribe")), `"result":null`, limits.Subscriptions)
	expect(batchLine(limits.Subscriptions+1, aboutUnused("subscribe")), "subscription limit reached", 1)

	for asked, got := range map[int]int{2015: 2015, 2016: 2016, 2017: 2016} {
		line := fmt.Sprintf(`{"id":1,"method":"blockchain.block.headers","params":[0,%d]}`, asked)
		reply := expect(line, fmt.Sprintf(`"count":%d,`, got), 1)
		if len(gjson.Get(reply, "result.hex").Str) != 160*got {
			t.Errorf("asked for %d headers, and did not get %d", asked, got)
		}
	}

	tx := `"` + hexOf(b.Blocks[2].Transactions[1]) + `"`
	for count, refusals := range map[int]int{0: 1, 1: 0, 25: 0, 26: 1} {
		txs := strings.Join(slices.Repeat([]string{tx}, count), ",")
		line := `{"id":1,"method":"blockchain.transaction.broadcast_package","params":[[` + txs + `]]}`
		expect(line, "a list of 1 to 25 transactions", refusals)
	}

	refusals := map[string]string{"get_history": "history too large", "listunspent": "response too large"}
	for method, refusal := range refusals {
		limits.Reply = size.MiB
		whole := expect(about(1, method), "tx_hash", 1000)
		limits.Reply = size.Bytes(len(whole) - len(`,"id":1}`+"\n")) // the id is the client's own text
		expect(about(1, method), "tx_hash", 1000)
		limits.Reply--
		expect(about(1, method), refusal, 1)
	}
}

func TestALongListIsRefusedWithoutBeingDecoded(t *testing.T) {
	f := newFixture(t, querytest.NewBuilder().Blocks)
	list := "[" + strings.Repeat("1,", 500_000) + "1]"
	for line, want := range map[string]string{
		`{"id":1,"method":"server.version","params":["x",` + list + `]}`:                       "a list of the lowest",
		`{"id":1,"method":"blockchain.transaction.broadcast_package","params":[` + list + `]}`: "a list of 1 to 25",
		`{"id":1,"method":"blockchain.scripthash.get_history","params":` + list + `}`:          "unexpected parameter",
		list: "Batch limit exceeded",
	} {
		var reply string
		allocated := rigtest.Allocated(func() { reply = ask(f.service.NewSession(new(testConn)), line) })
		// The test copies the line once, and so does Decode.
		if !strings.Contains(reply, want) || allocated > 3*uint64(len(line)) {
			t.Errorf("%.60s: allocated %d bytes for a line of %d, and answered %.200s", line, allocated, len(line), reply)
		}
	}
}

func TestAVersionThatDoesNotExistIsNotAgreedOn(t *testing.T) {
	f := newFixture(t, querytest.NewBuilder().Blocks)
	for offer, want := range map[string]string{`["1.4","1.5.3"]`: "1.4.2", `["1.4","1.8"]`: "1.7", `"1.4"`: "1.4"} {
		reply := ask(f.service.NewSession(new(testConn)), `{"id":1,"method":"server.version","params":["x",`+offer+`]}`)
		if gjson.Get(reply, "result.1").Str != want {
			t.Errorf("%s: got %s, want %s", offer, reply, want)
		}
	}
}

func TestABatchReadsEachBlockOnce(t *testing.T) {
	b := querytest.NewBuilder()
	coins := b.Scatter()
	index, blockReads := querytest.StartCounting(t, b.Blocks)
	settings := Settings{Limits: Limits{Batch: 1000, Reply: size.MiB}}
	service := NewService(Config{Network: chain.Regtest, Query: index.Query}, settings)
	get := func(i int) string { return request("transaction.get", coins[i].OutPoint.Hash.String()) }
	line := batchLine(len(coins), get)
	results := gjson.Get(ask(service.NewSession(new(testConn)), line), "#.result").Array()
	if len(results) != len(coins) || int(blockReads.Load()) > len(b.Blocks) {
		t.Fatalf("%d results, after %d reads in a chain of %d blocks", len(results), blockReads.Load(), len(b.Blocks))
	}
	for i, result := range results {
		var tx wire.MsgTx
		check(t, tx.Deserialize(hex.NewDecoder(strings.NewReader(result.Str))))
		if tx.TxHash() != coins[i].OutPoint.Hash {
			t.Fatalf("member %d got another transaction", i)
		}
	}
}

func growthJobs(t testing.TB) []rigtest.Job {
	const usual, tenfold chaingen.Owner = 1, 2
	b := querytest.NewBuilder()
	b.PayOften(usual, 1000)
	b.PayOften(tenfold, 10_000)
	small := b.Sweep(b.Pay(querytest.Owners(100, 500)...)...)
	large := b.Sweep(b.Pay(querytest.Owners(100, 5000)...)...)
	b.Mine()
	txs := b.Blocks[2].Transactions
	f := newFixture(t, b.Blocks)
	f.service.Apply(Settings{Limits: Limits{Batch: 50_000, Reply: 160 * size.MiB, Subscriptions: 200_000}})
	asking := func(line string) func() {
		return func() {
			f.service.statuses.Purge()
			reply := ask(f.service.NewSession(new(testConn)), line)
			if strings.Contains(reply, `"error"`) {
				t.Fatalf("%.100s: %.200s", line, reply)
			}
		}
	}
	batches := func(name string, member func(int) string) rigtest.Job {
		return rigtest.Job{Name: name, Usual: asking(batchLine(1000, member)), Tenfold: asking(batchLine(10_000, member))}
	}
	histories := func(method string) rigtest.Job {
		return rigtest.Job{Name: method, Usual: asking(about(usual, method)), Tenfold: asking(about(tenfold, method))}
	}
	padded := func(length int) func() {
		return asking(`{"id":1,"method":"server.ping","params":["` + strings.Repeat(`\n`, length/2) + `"]}`)
	}
	return []rigtest.Job{
		{Name: "a long line", Usual: padded(100_000), Tenfold: padded(1_000_000)},
		batches("a batch", aboutUnused("get_history")),
		batches("subscriptions", aboutUnused("subscribe")),
		batches("transactions", func(i int) string { return request("transaction.get", txs[i].TxHash().String()) }),
		histories("get_history"), histories("listunspent"), histories("subscribe"),
		{
			Name:    "a large transaction",
			Usual:   asking(request("transaction.get", small.TxHash().String())),
			Tenfold: asking(request("transaction.get", large.TxHash().String())),
		},
	}
}

func TestMemoryGrowsAsTheJobDoes(t *testing.T) {
	rigtest.SkipIfShort(t)
	rigtest.ExpectLinearMemory(t, growthJobs(t))
}

func BenchmarkGrowth(b *testing.B) { rigtest.MeasureGrowth(b, growthJobs(b)) }
