package esplora

import (
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rigtest"
	"electrod/internal/testkit/simnode"
	"electrod/query/querytest"
	"electrod/server/limits"
)

type fixture struct {
	*querytest.Index
	t    testing.TB
	node *simnode.Node
	api  *API
}

func newFixture(t testing.TB, b *querytest.Builder) fixture {
	b.Mine()
	node := rigtest.Simnode(t, chain.Regtest, b.Blocks)
	index := querytest.Start(t, &node.RPC)
	return fixture{index, t, node, &API{index.Query, chain.Regtest, size.MiB, 160 * size.MiB}}
}

// client serves a copy of the API as it is now, and gives a function that asks it. A body makes the request a POST.
func (f fixture) client() func(path string, body io.Reader) (status int, text string) {
	config := limits.Config{Memory: size.GiB, Descriptors: 10, Connections: 10, ConnectionsPerAddress: 10, WorkShare: 1e3}
	mux := http.NewServeMux()
	new(*f.api).Register(mux, func(r *http.Request) limits.Remote { return limits.RemoteOfRequest(r.Context()) })
	server := httptest.NewUnstartedServer(mux)
	server.Listener = limits.New(config, slog.New(slog.DiscardHandler)).Guard(f.t.Context(), server.Listener, 8, true)
	server.Config.ConnContext = limits.WithConn
	server.Start()
	f.t.Cleanup(server.Close)
	return func(path string, body io.Reader) (int, string) {
		method := http.MethodGet
		if body != nil {
			method = http.MethodPost
		}
		request, err := http.NewRequest(method, server.URL+"/api"+path, body)
		rigtest.Check(f.t, err)
		reply, err := server.Client().Do(request)
		rigtest.Check(f.t, err)
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		rigtest.Check(f.t, err)
		return reply.StatusCode, string(text)
	}
}

func addressOf(owner chaingen.Owner) string {
	return "/address/" + chain.Regtest.Address(owner.Script())
}

func times(count int, owner chaingen.Owner) []chaingen.Owner {
	return slices.Repeat([]chaingen.Owner{owner}, count)
}

func TestLimitsAtTheirEdges(t *testing.T) {
	rigtest.SkipIfShort(t)
	b := querytest.NewBuilder()
	b.PayOften(1, 1998)
	b.PayOften(2, 1999)
	b.Sweep(b.Pay(1, 2)...) // so that their totals need their transactions
	b.PayOften(9, 2001)
	b.Pay(times(5000, 3)...)
	b.Pay(times(5001, 4)...)
	sweep := func(inputs int) string {
		b.Mine()
		coins := b.Pay(times(inputs, 5)...)
		b.Mine()
		return b.Sweep(coins...).TxHash().String()
	}
	mostInputs := sweep(25_000)
	tooManyInputs := sweep(25_001)
	coins := b.Pay(times(2001, 6)...)
	var spenders []string
	for _, coin := range coins {
		spenders = append(spenders, b.Sweep(coin).TxHash().String())
	}
	payout := "/tx/" + coins[0].OutPoint.Hash.String()
	f := newFixture(t, b)
	b.PayOften(7, 50)
	b.PayOften(8, 51)
	f.node.Flood(b.Take())
	f.CatchUp()

	ask := f.client()
	expect := func(path string, body io.Reader, wantStatus int, want string, times int) string {
		t.Helper()
		status, text := ask(path, body)
		if status != wantStatus || strings.Count(text, want) != times {
			t.Errorf("%s: got %d, %.200s; want %d, with %s %d times", path, status, text, wantStatus, want, times)
		}
		return text
	}
	expect(addressOf(1), nil, 200, `"tx_count":2000`, 1)
	expect(addressOf(2), nil, 400, "over 2000 transactions", 1)
	expect(addressOf(9), nil, 200, `"tx_count":2001`, 1)
	utxos := expect(addressOf(3)+"/utxo", nil, 200, `"vout"`, 5000)
	expect(addressOf(4)+"/utxo", nil, 400, "over 5000 coins", 1)
	expect("/tx/"+mostInputs, nil, 200, `"prevout"`, 25_000)
	expect("/tx/"+tooManyInputs, nil, 400, "over 25000 inputs", 1)
	expect(payout+"/outspend/1999", nil, 200, spenders[1999], 1)
	expect(payout+"/outspend/2000", nil, 400, "more than 2000 transactions", 1)
	expect(addressOf(1)+"/txs/chain", nil, 200, `"locktime"`, 25)
	expect(addressOf(7)+"/txs/mempool", nil, 200, `"locktime"`, 50)
	expect(addressOf(8)+"/txs/mempool", nil, 200, `"locktime"`, 50)

	tx := b.Sweep(b.Pay(9)...)
	f.Send(b.Take()[0])
	upload := hex.EncodeToString(chaingen.Bytes(tx))
	f.api.MaxBody = size.Bytes(len(upload))
	f.api.MaxReply = size.Bytes(len(utxos))
	ask = f.client()
	expect(addressOf(3)+"/utxo", nil, 200, `"vout"`, 5000)
	expect("/tx", strings.NewReader(upload), 200, tx.TxHash().String(), 1)
	expect("/tx", strings.NewReader(upload+"\n"), 413, "request too large", 1)
	ofUnknownLength := func(text string) io.Reader { return io.MultiReader(strings.NewReader(text)) }
	expect("/tx", ofUnknownLength(upload), 200, tx.TxHash().String(), 1)
	expect("/tx", ofUnknownLength(upload+"\n"), 413, "request too large", 1)
	f.api.MaxReply--
	ask = f.client()
	expect(addressOf(3)+"/utxo", nil, 400, "response too large", 1)
}

func growthJobs(t testing.TB) []rigtest.Job {
	b := querytest.NewBuilder()
	var paths [2]map[string]string
	for i, scale := range []int{1, 10} {
		owner := chaingen.Owner(100_000 * scale)
		b.PayOften(owner, 200*scale)
		b.Pay(times(500*scale, owner+1)...)
		coins := b.Pay(querytest.Owners(owner+10, 1900*scale)...)
		sweep := b.Sweep(coins...)
		reused := b.Pay(times(199*scale, owner+2)...)
		for _, coin := range reused {
			b.Sweep(coin)
		}
		paths[i] = map[string]string{
			"totals":                   addressOf(owner),
			"coins":                    addressOf(owner+1) + "/utxo",
			"outputs":                  fmt.Sprintf("/tx/%s", coins[0].OutPoint.Hash),
			"inputs":                   fmt.Sprintf("/tx/%s", sweep.TxHash()),
			"outspends by one sweep":   fmt.Sprintf("/tx/%s/outspends", coins[0].OutPoint.Hash),
			"outspends of one address": fmt.Sprintf("/tx/%s/outspends", reused[0].OutPoint.Hash),
		}
	}
	ask := newFixture(t, b).client()
	getting := func(path string) func() {
		return func() {
			status, text := ask(path, nil)
			if status != http.StatusOK {
				t.Fatalf("%s: %d, %s", path, status, text)
			}
		}
	}
	var jobs []rigtest.Job
	for name := range paths[0] {
		jobs = append(jobs, rigtest.Job{Name: name, Usual: getting(paths[0][name]), Tenfold: getting(paths[1][name])})
	}
	return jobs
}

func TestMemoryGrowsAsTheJobDoes(t *testing.T) {
	rigtest.SkipIfShort(t)
	rigtest.ExpectLinearMemory(t, growthJobs(t))
}

func BenchmarkGrowth(b *testing.B) { rigtest.MeasureGrowth(b, growthJobs(b)) }
