package e2e_test

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/btcsuite/btcd/wire/v2"
	"github.com/tidwall/gjson"

	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
)

// subscriber holds every kind of subscription, and keeps what it was last told of each.
type subscriber struct {
	*rig.Client
	walk *walk
	ip   string

	tip       rig.Tip
	scripts   map[string]string
	txs       map[string]string
	outpoints map[wire.OutPoint]string
	payments  map[string]string // their tweaks; nil unless it scans
}

func (w *walk) subscribe(ip string) *subscriber {
	s := &subscriber{
		Client: w.server.dialFrom(ip), walk: w, ip: ip,
		scripts: map[string]string{}, txs: map[string]string{}, outpoints: map[wire.OutPoint]string{},
	}
	check(w.t, s.Call(nil, "server.version", "walk", "1.7"))
	check(w.t, s.Call(&s.tip, "blockchain.headers.subscribe"))
	for owner, script := range w.Scripts {
		var status string
		if owner%2 == 0 {
			check(w.t, s.Call(&status, "blockchain.scripthash.subscribe", script))
		} else {
			check(w.t, s.Call(&status, "blockchain.scriptpubkey.subscribe", hex.EncodeToString(chaingen.Owner(owner).Script())))
		}
		s.scripts[script] = status
	}
	if w.silentPayments && ip == ownersIP {
		s.payments = map[string]string{}
		w.server.await(func() error { return s.Call(nil, subscribeSilent, append(w.receiver.Params(), 0)...) })
	}
	return s
}

// followMore subscribes to a transaction and its outputs.
func (s *subscriber) followMore(a asker) {
	tx := a.anyTx()
	if height, answered := a.call("blockchain.transaction.subscribe", tx.TxID()); answered {
		s.txs[tx.TxID()] = height.Raw
	}
	for i, out := range tx.TxOut {
		if status, answered := a.call("blockchain.outpoint.subscribe", tx.TxID(), i,
			hex.EncodeToString(out.PkScript)); answered {
			s.outpoints[wire.OutPoint{Hash: tx.TxHash(), Index: uint32(i)}] = status.Raw
		}
	}
}

// listen fails the test if the connection has been dropped.
func (s *subscriber) listen() {
	t := s.walk.t
	check(t, s.Call(nil, "server.donation_address"))
	for _, n := range s.Heard() {
		param := func(i int) gjson.Result { return gjson.ParseBytes(n.Params[i]) }
		switch n.Method {
		case "blockchain.headers.subscribe":
			check(t, json.Unmarshal(n.Params[0], &s.tip))
		case "blockchain.scripthash.subscribe", "blockchain.scriptpubkey.subscribe":
			s.scripts[param(0).Str] = param(1).Str
		case "blockchain.transaction.subscribe":
			s.txs[param(0).Str] = param(1).Raw
		case "blockchain.outpoint.subscribe":
			out, err := wire.NewOutPointFromString(param(0).Str + ":" + param(1).Raw)
			check(t, err)
			s.outpoints[*out] = param(2).Raw
		case subscribeSilent:
			for _, payment := range gjson.GetBytes(n.Named, "history").Array() {
				s.payments[payment.Get("tx_hash").Str] = payment.Get("tweak_key").Str
			}
		default:
			t.Fatalf("an unknown notification, %s", n.Method)
		}
	}
}

// matches says what the subscriber has yet to be told.
func (s *subscriber) matches(f *facts) error {
	s.listen()
	var problems []error
	compare := func(subject, told, want any) {
		if told != want {
			problems = append(problems, fmt.Errorf("%s was last told of %v: %v, want %v", s.ip, subject, told, want))
		}
	}
	compare("the tip", s.tip, rig.TipOf(f.Model))
	for script, told := range s.scripts {
		compare(script, told, f.Answers(script).Status)
	}
	for txid, told := range s.txs {
		want := "null"
		if at, exists := f.places[txid]; exists {
			want = fmt.Sprint(at.height)
		}
		compare(txid, told, want)
	}
	for out, told := range s.outpoints {
		compare(out, told, cmp.Or(f.outpoints[out], "{}"))
	}
	for txid, told := range s.payments {
		compare(txid, told, s.walk.silent[txid])
	}
	for txid, tweak := range s.walk.silent {
		if _, exists := f.places[txid]; exists && s.payments != nil {
			compare(txid, s.payments[txid], tweak)
		}
	}
	return errors.Join(problems...)
}
