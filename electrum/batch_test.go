package electrum

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rigtest"
	"electrod/query/querytest"
)

func batchOf(calls ...string) *Message {
	return new(Decode([]byte("[" + strings.Join(calls, ",") + "]")))
}

func TestABatchShowsOnlyWhatWasAnnounced(t *testing.T) {
	for _, broadcast := range []string{"transaction.broadcast", `transaction.\u0062roadcast`} {
		blocks := querytest.Chain()
		f := newFixture(t, blocks)
		const miner, payee chaingen.Owner = 5000, 5001
		minerScript := model.ScriptHash(miner.Script())
		payeeScript := model.ScriptHash(payee.Script())
		block := chaingen.Mine(&blocks[len(blocks)-1].Header, chain.Height(len(blocks)), miner, 0, nil)
		payment := querytest.PayReward(t, blocks[20], payee, 1000)
		session := f.service.NewSession(new(testConn))
		ask(session, request("headers.subscribe", ""))
		ask(session, request("scripthash.subscribe", minerScript))

		output := respond(session, func(r *Responder) {
			f.Mine(block) // after the responder has taken its view
			r.Answer(batchOf(
				request("scripthash.subscribe", payeeScript),
				request(broadcast, hexOf(payment)),
				request("scripthash.get_balance", payeeScript),
				request("scripthash.get_history", minerScript),
			))
		})

		m := rigtest.Model(t, append(blocks, block), payment)
		lines := gjson.Parse("[" + strings.ReplaceAll(strings.TrimSpace(output), "\n", ",") + "]")
		for path, want := range map[string]any{
			"#":                      3.0,
			"0.params.0.height":      float64(m.Height()),
			"1.params.1":             m.Answers(minerScript).Status,
			"2.0.result":             m.Answers(payeeScript).Status,
			"2.1.result":             payment.TxHash().String(),
			"2.2.result.unconfirmed": float64(payment.TxOut[0].Value),
			"2.3.result.0.height":    float64(m.Height()),
		} {
			if lines.Get(path).Value() != want {
				t.Errorf("%s is not %v in:\n%s", path, want, output)
			}
		}
	}
}

func TestARejectionKeepsItsPlaceInABatch(t *testing.T) {
	blocks := querytest.Chain()
	session := newFixture(t, blocks).service.NewSession(new(testConn))
	spentTwice := blocks[101].Transactions[1]
	output := respond(session, func(r *Responder) {
		r.Answer(batchOf(`{"id":0,"method":"server.ping"}`, request("transaction.broadcast", hexOf(spentTwice))))
	})
	const want = "the transaction was rejected by network rules.\n\nbad-txns-inputs-missingorspent"
	if gjson.Get(output, "#.id").Raw != "[0,1]" || gjson.Get(output, "1.error.message").Str != want {
		t.Errorf("got %s", output)
	}
}

// faultyConn stands for any bug under a request.
type faultyConn struct{ testConn }

func (*faultyConn) BeforeWait() { panic("a bug") }

func TestAPanicWhilePrefetchingFailsOnlyItsRequests(t *testing.T) {
	blocks := querytest.Chain()
	f := newFixture(t, blocks)
	output := respond(f.service.NewSession(new(faultyConn)), func(r *Responder) {
		r.Answer(batchOf(
			request("transaction.get", blocks[1].Transactions[0].TxHash().String()),
			request("transaction.get", blocks[2].Transactions[0].TxHash().String()),
			`{"id":1,"method":"server.donation_address"}`,
		))
	})
	if gjson.Get(output, "#.error.code").Raw != "[-32603,-32603]" || !gjson.Get(output, "2.result").Exists() {
		t.Errorf("got %s", output)
	}
	check(t, f.Log.Says("a bug")())
}

func TestAPanicWhileNotifyingFailsOnlyItsSession(t *testing.T) {
	f := newFixture(t, querytest.Chain())
	script := chaingen.Owner(1).Script()
	session := f.service.NewSession(new(testConn))
	ask(session, request("scripthash.subscribe", model.ScriptHash(script)))
	f.service.statuses = nil
	var err error
	output := respond(session, func(r *Responder) {
		_, err = r.Notify([]shortid.ScriptID{r.view.ScriptID(chain.HashScript(script))})
	})
	if err == nil || gjson.Get(output, "error.code").Int() != -32603 {
		t.Errorf("got %q and the error %v", output, err)
	}
	check(t, f.Log.Says("nil pointer")())
}
