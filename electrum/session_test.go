package electrum

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rigtest"
	"electrod/query/querytest"
)

var check = rigtest.Check

// testConn grants everything. It passes no change on: a test gives Notify what it should hear of.
type testConn struct{ querytest.Meter }

func (*testConn) Watch(shortid.ScriptID) bool                  { return true }
func (*testConn) Unwatch(shortid.ScriptID)                     {}
func (*testConn) Context() context.Context                     { return context.Background() }
func (*testConn) Caller() caller.Caller                        { return caller.Caller{Trusted: true} }
func (*testConn) MayBeTor() bool                               { return false }
func (*testConn) IP() netip.Addr                               { return netip.IPv6Loopback() }
func (*testConn) Private() bool                                { return true }
func (*testConn) Keep(size.Bytes) bool                         { return true }
func (*testConn) Forget(size.Bytes)                            {}
func (*testConn) ChargeBackground(time.Duration) time.Duration { return 0 }
func (*testConn) Wake()                                        {}
func (*testConn) WatchViews()                                  {}
func (*testConn) WatchTip()                                    {}
func (*testConn) Recheck(shortid.ScriptID)                     {}

type fixture struct {
	*querytest.Index
	service *Service
}

func newFixture(t testing.TB, blocks []*wire.MsgBlock) fixture {
	index := querytest.Start(t, &rigtest.Simnode(t, chain.Regtest, blocks).RPC)
	limits := Limits{Batch: 50, Reply: size.MiB, Subscriptions: 10}
	config := Config{Network: chain.Regtest, Query: index.Query, Cache: size.MiB}
	return fixture{index, NewService(config, Settings{Limits: limits})}
}

// respond gives what work writes.
func respond(session *Session, work func(*Responder)) string {
	var out Output
	responder := session.Begin(&out, func() {})
	defer responder.End()
	work(responder)
	return string(bytes.Join(out.Take(), nil))
}

func ask(session *Session, line string) string {
	return respond(session, func(r *Responder) { r.Answer(new(Decode([]byte(line)))) })
}

// request spells a call of a method of the blockchain group.
func request(method, param string) string {
	return fmt.Sprintf(`{"id":1,"method":"blockchain.%s","params":[%q]}`, method, param)
}

func TestAStatusCostsOnlyWhatIsNew(t *testing.T) {
	rigtest.SkipIfShort(t)
	blocks := rigtest.Chain(chaingen.Shape{Txs: 20_000, TxsPerBlock: 500})
	script := model.ScriptHash(chaingen.Owner(1).Script())
	last := len(blocks) - 1
	f := newFixture(t, blocks[:last])
	work := func(blocks []*wire.MsgBlock) int64 {
		conn := new(testConn)
		reply := ask(f.service.NewSession(conn), request("scripthash.subscribe", script))
		want := rigtest.Model(t, blocks).Answers(script).Status
		if !strings.Contains(reply, want) {
			t.Fatalf("got %s, want %s", reply, want)
		}
		return conn.Yields.Load()
	}
	first := work(blocks[:last])
	f.Mine(blocks[last])
	again := work(blocks)
	if first < 10 || again > 2 {
		t.Errorf("%d pauses at first, and %d after one more block", first, again)
	}

	rival := chaingen.Mine(&blocks[last-1].Header, chain.Height(last), 1, 1, nil)
	winner := chaingen.Mine(&rival.Header, chain.Height(last+1), 1, 1, nil)
	f.Mine(rival, winner)
	returned := blocks[last].Transactions[1:]
	reply := ask(f.service.NewSession(new(testConn)), request("scripthash.subscribe", script))
	want := rigtest.Model(t, append(blocks[:last], rival, winner), returned...).Answers(script).Status
	if !strings.Contains(reply, want) {
		t.Errorf("after a reorg: got %s, want %s", reply, want)
	}
}

// Whatever a client sends, the reply is one line of JSON-RPC with an answer for
// every id, as encoding/json sees them, and no method fails by a fault of ours.
func FuzzRequest(f *testing.F) {
	blocks := rigtest.Chain(chaingen.Shape{Txs: 20, TxsPerBlock: 10})
	tx := blocks[101].Transactions[1]
	f.Add(`[]`)
	f.Add(`[1,{"id":"a"},{"method":"server.ping"}]`)
	f.Add(`{"id":[{}],"method":"\u0000"}`)
	f.Add(`{"id":1e3,"method":"server.version","params":["x",["1.4","1.6"]]}`)
	for name, m := range methods {
		for _, params := range []string{
			`[1,2,3]`,
			`[101,1,true]`,
			`["` + tx.TxHash().String() + `",1]`,
			`["` + model.ScriptHash(chaingen.Owner(1).Script()) + `",1,-1]`,
			`[["` + hexOf(tx) + `"]]`,
			`["` + hexOf(tx) + `"]`,
			`{"` + strings.Join(m.params, `":1,"`) + `":1}`,
		} {
			call := `{"id":1,"method":"` + name + `","params":` + params + `}`
			f.Add(call)
			f.Add("[" + call + "," + call + "]")
		}
	}
	service := newFixture(f, blocks).service
	f.Fuzz(func(t *testing.T, line string) {
		if strings.Contains(line, "\n") {
			t.Skip()
		}
		text := ask(service.NewSession(new(testConn)), line)
		got := replyIDs(t, text)
		want := requestIDs(line, service.limits().Batch)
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
		err := json.Unmarshal(raw, &reply)
		wellFormed := len(reply) == 3 && string(reply["jsonrpc"]) == `"2.0"`
		oneOutcome := (reply["result"] == nil) != (reply["error"] == nil)
		ourFault := bytes.Contains(reply["error"], []byte(`"message":"internal error`))
		if err != nil || !wellFormed || !oneOutcome || ourFault {
			t.Fatalf("a bad reply: %s: %v", raw, err)
		}
		ids = append(ids, string(reply["id"]))
	}
	return ids
}

func TestARequestThatCarriedAScanKeyIsWiped(t *testing.T) {
	f := newFixture(t, querytest.Chain())
	key := strings.Repeat("5a", 32)
	m := Decode([]byte("[" + request("silentpayments.subscribe", key) + "]"))
	text := m.batch // which shares the message's bytes
	held := strings.Contains(text, key)
	respond(f.service.NewSession(new(testConn)), func(r *Responder) { r.Answer(&m) })
	if !held || strings.Contains(text, key) {
		t.Errorf("the request is left as %q", text)
	}
}
