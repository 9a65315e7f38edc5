package electrum

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/progress"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rigtest"
	"electrod/node"
	"electrod/store"
	"electrod/sync/mempool"
	"electrod/sync/view"
)

var check = rigtest.Check

// countingHost grants everything, and counts the pauses, which stand for work.
type countingHost struct{ paces int }

func (*countingHost) Watch(shortid.ScriptID) bool { return true }
func (*countingHost) Unwatch(shortid.ScriptID)    {}
func (*countingHost) WatchTip()                   {}
func (*countingHost) Recheck(shortid.ScriptID)    {}
func (*countingHost) Reserve(size.Bytes) bool     { return true }
func (*countingHost) BeforeWait()                 {}
func (h *countingHost) Yield() error              { h.paces++; return nil }

// absentNode is a backend whose node is away.
type absentNode struct{}

var errAway = node.NewError(node.Unreachable, "away")

func (absentNode) ConfirmedTx(context.Context, chain.TxLocation) (*chain.Tx, error) {
	return nil, errAway
}
func (absentNode) UnconfirmedTx(chain.TxID) ([]byte, error)   { return nil, nil }
func (absentNode) Broadcast(context.Context, *chain.Tx) error { return errAway }
func (absentNode) RelayFees(context.Context) (node.RelayFees, error) {
	return node.RelayFees{}, errAway
}
func (absentNode) ConfirmedTxs(context.Context, []chain.TxLocation) map[chain.TxID]*chain.Tx {
	return nil
}
func (absentNode) Describe(context.Context, []byte) (map[string]json.RawMessage, error) {
	return nil, errAway
}
func (absentNode) BroadcastPackage(context.Context, []*chain.Tx) (json.RawMessage, error) {
	return nil, errAway
}
func (absentNode) EstimateFee(context.Context, chain.BlockHash, int, string) (node.FeeRate, error) {
	return 0, errAway
}

type fixture struct {
	*Service
	t     testing.TB
	store *store.Store
}

func newFixture(t testing.TB, blocks []*wire.MsgBlock) fixture {
	genesis, err := chain.Regtest.Genesis()
	check(t, err)
	s, err := store.Open(t.TempDir(), genesis, store.Options{Cache: 8 * size.MiB, WriteBuffers: 8 * size.MiB, BackgroundJobs: 1})
	check(t, err)
	check(t, s.CommitResumeState(nil))
	f := fixture{t: t, store: s, Service: NewService(Config{
		Network: chain.Regtest, Feed: new(view.Feed), Backend: absentNode{}, Progress: new(progress.Tracker),
		Limits: Limits{Batch: 50, Reply: size.MiB, Subscriptions: 10}, Cache: size.MiB, Log: slog.New(slog.DiscardHandler),
	})}
	t.Cleanup(func() {
		f.Feed.Publish(nil, nil)
		s.Close()
	})
	f.apply(blocks[1:]...)
	return f
}

func (f fixture) apply(blocks ...*wire.MsgBlock) {
	parsed := make([]*chain.Block, len(blocks))
	for i, block := range blocks {
		parsed[i] = new(chain.Block)
		check(f.t, parsed[i].Parse(chaingen.Bytes(block)))
	}
	_, err := f.store.Apply(parsed, 1000)
	check(f.t, err)
	f.Feed.Publish(&view.View{Chain: f.store.Snapshot(), Pool: mempool.Empty(), Ready: true}, nil)
}

func (f fixture) ask(host Conn, line string) string {
	var out Output
	turn := f.NewSession(host).Begin(context.Background(), &out, func() {})
	defer turn.End()
	turn.Answer(Decode([]byte(line)))
	return string(bytes.Join(out.Take(), nil))
}

func TestAStatusCostsOnlyWhatIsNew(t *testing.T) {
	blocks := rigtest.Chain(chaingen.Shape{Txs: 20_000, TxsPerBlock: 500})
	script, last := model.ScriptHash(chaingen.Owner(1).Script()), len(blocks)-1
	f := newFixture(t, blocks[:last])
	work := func(blocks []*wire.MsgBlock) int {
		host := new(countingHost)
		reply := f.ask(host, `{"id":0,"method":"blockchain.scripthash.subscribe","params":["`+script+`"]}`)
		if want := rigtest.Model(t, blocks).Answers(script).Status; !strings.Contains(reply, want) {
			t.Fatalf("got %s, want %s", reply, want)
		}
		return host.paces
	}
	first := work(blocks[:last])
	f.apply(blocks[last])
	if again := work(blocks); first < 10 || again > 2 {
		t.Errorf("%d pauses at first, and %d after one more block", first, again)
	}

	_, err := f.store.Rollback(nil)
	check(t, err)
	rival := chaingen.Mine(&blocks[last-1].Header, chain.Height(last), 1, 1, nil)
	f.apply(rival)
	work(append(blocks[:last], rival))
}

// Whatever a client sends, the reply is one line of JSON-RPC with an answer for
// every id, as encoding/json sees them, and no method fails by a fault of ours.
func FuzzRequest(f *testing.F) {
	blocks := rigtest.Chain(chaingen.Shape{Txs: 20, TxsPerBlock: 10})
	tx := blocks[101].Transactions[1]
	for _, seed := range []string{`[]`, `[1,{"id":"a"},{"method":"server.ping"}]`, `{"id":[{}],"method":"\u0000"}`, `{"id":1e3,"method":"server.version","params":["x",["1.4","1.6"]]}`} {
		f.Add(seed)
	}
	for name, m := range methods {
		for _, params := range []string{
			`[1,2,3]`, `[101,1,true]`, `["` + tx.TxHash().String() + `",1]`, `["` + model.ScriptHash(chaingen.Owner(1).Script()) + `",1,-1]`,
			`[["` + hexOf(tx) + `"]]`, `["` + hexOf(tx) + `"]`, `{"` + strings.Join(m.params, `":1,"`) + `":1}`,
		} {
			f.Add(`{"id":1,"method":"` + name + `","params":` + params + `}`)
		}
	}
	fx := newFixture(f, blocks)
	f.Fuzz(func(t *testing.T, line string) {
		if strings.Contains(line, "\n") {
			t.Skip()
		}
		text := fx.ask(new(countingHost), line)
		got, want := replyIDs(t, text), requestIDs(line, fx.Limits.Batch)
		if !slices.Equal(got, want) || strings.Count(text, "\n") != min(len(want), 1) {
			t.Fatalf("ids %q, want %q, in %q", got, want, text)
		}
	})
}

func hexOf(tx *wire.MsgTx) string { return hex.EncodeToString(chaingen.Bytes(tx)) }

type object = map[string]json.RawMessage

func members(text string) (items []json.RawMessage) {
	if !strings.HasPrefix(strings.TrimSpace(text), "[") || json.Unmarshal([]byte(text), &items) != nil {
		return []json.RawMessage{json.RawMessage(text)}
	}
	return items
}

func requestIDs(line string, maxBatch int) (ids []string) {
	calls := members(line)
	if !json.Valid([]byte(line)) || !utf8.ValidString(line) || len(calls) == 0 || len(calls) > maxBatch {
		return []string{"null"}
	}
	for _, raw := range calls {
		var call object
		_ = json.Unmarshal(raw, &call) // anything else has no members
		if call["id"] != nil {
			ids = append(ids, string(call["id"]))
		} else if !bytes.HasPrefix(call["method"], []byte(`"`)) {
			ids = append(ids, "null")
		}
	}
	return ids
}

func replyIDs(t *testing.T, text string) (ids []string) {
	if text == "" {
		return nil
	}
	for _, raw := range members(text) {
		var reply object
		if err := json.Unmarshal(raw, &reply); err != nil || len(reply) != 3 || string(reply["jsonrpc"]) != `"2.0"` ||
			(reply["result"] == nil) == (reply["error"] == nil) || bytes.Contains(reply["error"], []byte(`"message":"internal error`)) {
			t.Fatalf("a bad reply: %s: %v", raw, err)
		}
		ids = append(ids, string(reply["id"]))
	}
	return ids
}
