package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/sourcegraph/jsonrpc2"

	"electrod/internal/testkit/rig"
)

// comparisons cover every method, with bad parameters too.
func (s *sample) comparisons(deep string, tip int) (questions []rig.Request) {
	ask := func(method string, params ...any) {
		questions = append(questions, rig.Request{Method: method, Params: params})
	}
	ask("server.version", "bench", []string{"1.4", "1.6"})
	withoutParams := []string{
		"server.ping", "server.features", "server.banner", "server.donation_address", "server.peers.subscribe",
		subscribeToHeaders, "blockchain.relayfee", "mempool.get_info", "mempool.get_fee_histogram", "no.such.method",
	}
	for _, method := range withoutParams {
		ask(method)
	}
	ask("blockchain.estimatefee", 2)
	scripts := slices.Concat(s.usedScripts(300), s.unusedScripts(20), []string{deep, "not a hash"})
	methods := []string{"get_history", "get_balance", "get_mempool", "listunspent", "subscribe", "unsubscribe"}
	for _, script := range scripts {
		for _, method := range methods {
			ask("blockchain.scripthash."+method, script)
		}
	}
	unknown := placedTx{scriptOf(0), 1}
	txs := slices.Concat(s.txs[:100], []placedTx{unknown})
	for _, tx := range txs {
		ask(getTx, tx.ID)
		ask(getTx, tx.ID, true)
		ask(getMerkle, tx.ID, tx.Height)
		ask(getMerkle, tx.ID, tx.Height+1)
		ask("blockchain.transaction.id_from_pos", tx.Height, s.rand.IntN(2100), tx.Height%2 == 0)
		ask("blockchain.block.header", tx.Height)
		ask("blockchain.block.header", tx.Height, tx.Height+s.rand.IntN(tip-tx.Height+9))
		ask("blockchain.block.headers", tx.Height, s.rand.IntN(50), tip*(tx.Height%2))
		ask(getHistory, deep, tx.Height, tx.Height+20)
	}
	ask("blockchain.block.header", tip+1)
	ask("blockchain.block.headers", tip-5, 5000)
	ask("blockchain.block.headers", tip+5, 10)
	ask("blockchain.transaction.broadcast", "00")
	return questions
}

// askAll gives a server's answers. A refusal counts only by its code, as the words are each server's own.
func askAll(addr string, questions []rig.Request) ([]any, error) {
	c, err := rig.Dial(addr)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	answers := make([]any, len(questions))
	for i, q := range questions {
		err := c.Call(&answers[i], q.Method, q.Params...)
		if refusal, ok := errors.AsType[*jsonrpc2.Error](err); ok {
			answers[i] = fmt.Sprint("error ", refusal.Code)
			continue
		}
		if err != nil {
			return nil, err
		}
	}
	return answers, nil
}

// compare asks every server the same questions, and notes how each differs from the first.
func (b *bench) compare(servers []*server, questions []rig.Request) error {
	var ours []any
	for _, s := range servers {
		answers, err := askAll(s.addr, questions)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		if ours == nil {
			ours = answers
			continue
		}
		b.noteDifferences(s.name, questions, ours, answers)
	}
	return nil
}

// noteDifferences tells, for each method, how many of a server's answers differ from ours, and the first that does.
func (b *bench) noteDifferences(server string, questions []rig.Request, ours, answers []any) {
	counts := map[string]int{}
	examples := map[string]string{}
	for i, q := range questions {
		if reflect.DeepEqual(answers[i], ours[i]) {
			continue
		}
		kind := fmt.Sprintf("%s with %d parameters", q.Method, len(q.Params))
		counts[kind]++
		if counts[kind] == 1 {
			first, _ := json.Marshal(ours[i]) // it came from JSON
			theirs, _ := json.Marshal(answers[i])
			examples[kind] = fmt.Sprintf("%.80s gives `%.150s`, and electrod `%.150s`", fmt.Sprint(q.Params), theirs, first)
		}
	}
	report := fmt.Sprintf("%s was asked the same %d questions as electrod. Kinds of difference: %d.",
		server, len(answers), len(counts))
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		report += fmt.Sprintf("\n- %d × %s: %s", counts[kind], kind, examples[kind])
	}
	b.results.note("%s", report)
}
