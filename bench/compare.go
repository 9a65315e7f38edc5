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
	for _, method := range []string{
		"server.ping", "server.features", "server.banner", "server.donation_address", "server.peers.subscribe",
		"blockchain.headers.subscribe", "blockchain.relayfee", "mempool.get_info", "mempool.get_fee_histogram", "no.such.method",
	} {
		ask(method)
	}
	ask("blockchain.estimatefee", 2)
	for _, script := range slices.Concat(s.scripts(300, true), s.scripts(20, false), []string{deep, "not a hash"}) {
		for _, method := range []string{"get_history", "get_balance", "get_mempool", "listunspent", "subscribe", "unsubscribe"} {
			ask("blockchain.scripthash."+method, script)
		}
	}
	for _, tx := range append(s.txs[:100:100], placedTx{scriptOf(0), 1}) {
		ask(getTx, tx.id)
		ask(getTx, tx.id, true)
		ask("blockchain.transaction.get_merkle", tx.id, tx.height)
		ask("blockchain.transaction.get_merkle", tx.id, tx.height+1)
		ask("blockchain.transaction.id_from_pos", tx.height, s.rand.IntN(2100), tx.height%2 == 0)
		ask("blockchain.block.header", tx.height)
		ask("blockchain.block.header", tx.height, tx.height+s.rand.IntN(tip-tx.height+9))
		ask("blockchain.block.headers", tx.height, s.rand.IntN(50), tip*(tx.height%2))
		ask(getHistory, deep, tx.height, tx.height+20)
	}
	ask("blockchain.block.header", tip+1)
	ask("blockchain.block.headers", tip-5, 5000)
	ask("blockchain.block.headers", tip+5, 10)
	ask("blockchain.transaction.broadcast", "00")
	return questions
}

// compare takes the first server's answers as the ones to beat, and notes, for
// each method, how many of a later server's differ and the first that does.
func (b *bench) compare(s *server, e *exam) error {
	c, err := rig.Dial(s.addr)
	if err != nil {
		return err
	}
	defer c.Close()
	answers := make([]any, len(e.questions))
	for i, q := range e.questions {
		err := c.Call(&answers[i], q.Method, q.Params...)
		if refusal, ok := errors.AsType[*jsonrpc2.Error](err); ok {
			answers[i] = fmt.Sprint("error ", refusal.Code) // the words are each server's own
		} else if err != nil {
			return err
		}
	}
	if e.answers == nil {
		e.answers = answers
		return nil
	}
	counts, examples := map[string]int{}, map[string]string{}
	for i, q := range e.questions {
		if reflect.DeepEqual(answers[i], e.answers[i]) {
			continue
		}
		kind := fmt.Sprintf("%s with %d parameters", q.Method, len(q.Params))
		if counts[kind]++; counts[kind] == 1 {
			ours, _ := json.Marshal(e.answers[i]) // it came from JSON
			theirs, _ := json.Marshal(answers[i])
			examples[kind] = fmt.Sprintf("%.80s gives `%.150s`, and electrod `%.150s`", fmt.Sprint(q.Params), theirs, ours)
		}
	}
	report := fmt.Sprintf("%s was asked the same %d questions as electrod. Differences:", s.name, len(answers))
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		report += fmt.Sprintf("\n- %d × %s: %s", counts[kind], kind, examples[kind])
	}
	b.results.note("%s", report)
	return nil
}
