package e2e_test

import (
	"bytes"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"github.com/sourcegraph/jsonrpc2"

	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// sparrow sends what Sparrow 2.5 sends, and holds replies to what it demands.
type sparrow struct {
	*rig.Client
	t    *testing.T
	next int
}

var numericID = regexp.MustCompile(`"id"\s*:\s*(\d+)`)

// ask sends calls in arrays of 100, or one bare, padded to a multiple of 96 bytes and ended by CRLF.
func ask[T any](s *sparrow, batch bool, method string, params ...[]any) (results []T) {
	s.t.Helper()
	for page := range slices.Chunk(params, 100) {
		var calls []any
		var ids []string
		for _, p := range page {
			s.next++
			call := map[string]any{"jsonrpc": "2.0", "method": method, "params": append([]any{}, p...), "id": s.next}
			calls = append(calls, call)
			ids = append(ids, fmt.Sprint(s.next))
		}
		message := calls[0]
		if batch {
			message = calls
		}
		line, err := json.Marshal(message)
		check(s.t, err)
		padding := bytes.Repeat([]byte(" "), 95-(len(line)+1)%96)
		reply, err := s.Exchange(slices.Concat(line, padding, []byte("\r")))
		check(s.t, err)
		var found []string // Sparrow gathers ids from the raw line
		for _, match := range numericID.FindAllSubmatch(reply, -1) {
			found = append(found, string(match[1]))
		}
		if !batch {
			reply = slices.Concat([]byte("["), reply, []byte("]"))
		}
		var replies []struct {
			JSONRPC string
			ID      int
			Result  T
		}
		strict := json.NewDecoder(bytes.NewReader(reply))
		strict.DisallowUnknownFields() // so also "error"
		err = strict.Decode(&replies)
		if err != nil || !slices.Equal(found, ids) {
			s.t.Fatalf("%s: %v: %.500s", method, err, reply)
		}
		for _, r := range replies {
			results = append(results, r.Result)
		}
	}
	return results
}

func TestSparrowConnectsAndLoadsAWallet(t *testing.T) {
	t.Parallel()
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, blocks)
	unconfirmed := pay(coinbaseCoin(t, blocks, 20), 3, 1000)
	check(t, node.Send(t.Context(), unconfirmed))
	m := rigtest.Model(t, blocks, unconfirmed)
	conn, err := tls.Dial("tcp", serve(t, &node.RPC).TLS, &tls.Config{InsecureSkipVerify: true})
	check(t, err)
	s := &sparrow{Client: rig.NewClient(conn), t: t}
	defer s.Close()

	version := ask[[]string](s, false, "server.version", []any{"Sparrow", []string{"1.3", "1.4.2"}})[0]
	if !strings.Contains(strings.ToLower(version[0]), "electrumx") || version[1] != "1.4.2" {
		t.Fatalf("Sparrow would not batch for %v", version)
	}
	ask[map[string]any](s, false, "server.features", nil)
	tip := ask[rig.Tip](s, false, "blockchain.headers.subscribe", nil)[0]
	ask[string](s, false, "server.banner", nil)
	ask[float64](s, true, "blockchain.estimatefee", []any{1}, []any{2}, []any{5}, []any{25}, []any{50})
	histogram := ask[[][2]float64](s, false, "mempool.get_fee_histogram", nil)[0]
	fee := ask[float64](s, false, "blockchain.relayfee", nil)[0]
	if tip != rig.TipOf(m) || fee <= 0 || fmt.Sprint(histogram) != "[[10 99]]" {
		t.Errorf("tip %v, relay fee %v, histogram %v", tip, fee, histogram)
	}

	var scripts, txids, heights [][]any
	for owner := range chaingen.Owner(450) { // beyond the last one used
		scripts = append(scripts, []any{scriptOf(owner)})
	}
	statuses := ask[string](s, true, "blockchain.scripthash.subscribe", scripts...)
	histories := ask[[]model.HistoryItem](s, true, "blockchain.scripthash.get_history", scripts...)
	for i, history := range histories {
		want := m.Answers(scripts[i][0].(string)).Status
		if statuses[i] != want || model.Status(history) != want {
			t.Fatalf("script %d: status %s, history %v", i, statuses[i], history)
		}
		for _, item := range history {
			txids = append(txids, []any{item.TxHash})
			if item.Height > 0 {
				heights = append(heights, []any{item.Height})
			}
		}
	}
	headers := ask[string](s, true, "blockchain.block.header", heights...)
	for i, header := range headers {
		if header != hexOfWire(&blocks[heights[i][0].(int)].Header) {
			t.Fatalf("the wrong header at height %v", heights[i])
		}
	}
	raws := ask[string](s, true, "blockchain.transaction.get", txids...)
	for i, raw := range raws {
		var tx wire.MsgTx
		err := tx.Deserialize(hex.NewDecoder(strings.NewReader(raw)))
		if err != nil || tx.TxHash().String() != txids[i][0] {
			t.Fatalf("transaction %s: %v", txids[i], err)
		}
	}
	verbose := ask[map[string]any](s, true, "blockchain.transaction.get", append(txids[0], true))[0]
	if verbose["confirmations"] != float64(tip.Height-heights[0][0].(int)+1) {
		t.Errorf("verbose: %v", verbose)
	}
	// Sparrow has advice for a rejection only if the text starts with the node's reason.
	noFee := pay(coinbaseCoin(t, blocks, 21), 3, 0)
	err = s.Call(nil, "blockchain.transaction.broadcast", hexOfWire(noFee))
	e, ok := errors.AsType[*jsonrpc2.Error](err)
	if !ok || !strings.HasPrefix(e.Message, "min relay fee not met") {
		t.Errorf("a rejection: %v", err)
	}
}
