package e2e_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
	"electrod/internal/testkit/sender"
)

const subscribeSilent = "blockchain.silentpayments.subscribe"

type silentPayment struct {
	Height int    `json:"height"`
	TxID   string `json:"tx_hash"`
	Tweak  string `json:"tweak_key"`
}

// purse has coins of every kind, from one transaction.
type purse struct {
	t     *testing.T
	coins map[sender.Kind][]sender.Coin
}

func fillPurse(t *testing.T, from []chaingen.Coin) (purse, *wire.MsgTx) {
	const eachKind, value = 16, 1_000_000
	var coins []sender.Coin
	var outputs []*wire.TxOut
	for i := range eachKind * sender.Kinds {
		coin := sender.Coin{Kind: i % sender.Kinds, Key: sender.Key(fmt.Sprint(i)), Value: value}
		coins = append(coins, coin)
		outputs = append(outputs, wire.NewTxOut(value, coin.Script()))
	}
	tx := chaingen.Spend(from, append(outputs, chaingen.Owner(1).Pay(from[0].Value-value*200))...)
	p := purse{t, map[sender.Kind][]sender.Coin{}}
	for i, coin := range coins {
		coin.OutPoint = wire.OutPoint{Hash: tx.TxHash(), Index: uint32(i)}
		p.coins[coin.Kind] = append(p.coins[coin.Kind], coin)
	}
	return p, tx
}

func (p purse) pay(to sender.Receiver, label, height int, kinds ...sender.Kind) (*wire.MsgTx, silentPayment) {
	var coins []sender.Coin
	for _, kind := range kinds {
		coins = append(coins, p.coins[kind][0])
		p.coins[kind] = p.coins[kind][1:]
	}
	tx, tweak, err := sender.Pay(to, label, 2000, coins...)
	check(p.t, err)
	return tx, silentPayment{height, tx.TxID(), tweak}
}

// silentWallet follows Sparrow's sequence.
type silentWallet struct {
	*rig.Client
	server server
	reply  json.RawMessage
	found  []silentPayment
	others []string // the methods of the other notifications since the last payment
	done   bool
}

func (s server) scan(receiver sender.Receiver, start any, labels ...int) *silentWallet {
	s.t.Helper()
	w := &silentWallet{Client: s.dial(), server: s}
	check(s.t, w.Call(nil, "server.version", "Sparrow", []string{"1.3", "1.4.2"}))
	var features struct {
		Versions []int `json:"silent_payments"`
	}
	check(s.t, w.Call(&features, "server.features"))
	if !slices.Contains(features.Versions, 0) {
		s.t.Fatal("the server does not offer silent payments")
	}
	var asked time.Time
	s.await(func() error {
		asked = time.Now()
		return w.Call(&w.reply, subscribeSilent, append(receiver.Params(), start, append([]int{}, labels...))...)
	})
	s.await(func() error {
		if err := w.listen(); err != nil || w.done {
			return err
		}
		return fmt.Errorf("the scan goes on, with %v", w.found)
	})
	if time.Since(asked) < 500*time.Millisecond {
		s.t.Error("Sparrow would have dropped a notification that came so soon")
	}
	return w
}

func (w *silentWallet) listen() error {
	err := w.Call(nil, "server.donation_address")
	for _, n := range w.Heard() {
		if n.Method != subscribeSilent {
			w.others = append(w.others, n.Method)
			continue
		}
		var got struct {
			Subscription json.RawMessage
			Progress     float64
			History      []silentPayment
		}
		decoder := json.NewDecoder(strings.NewReader(string(n.Named)))
		decoder.DisallowUnknownFields()
		check(w.server.t, decoder.Decode(&got))
		if string(got.Subscription) != string(w.reply) || got.History == nil || (w.done && got.Progress != 1) {
			w.server.t.Fatalf("after the reply %s came %s", w.reply, n.Named)
		}
		w.found = append(w.found, got.History...)
		w.others = nil
		w.done = got.Progress == 1
	}
	return err
}

// expect waits for exactly these payments, in this order.
func (w *silentWallet) expect(want ...silentPayment) {
	w.server.t.Helper()
	w.server.await(func() error {
		if err := w.listen(); err != nil || len(w.found) >= len(want) {
			return err
		}
		return fmt.Errorf("found only %v", w.found)
	})
	if !slices.Equal(w.found, want) {
		w.server.t.Fatalf("found\n%v, want\n%v", w.found, want)
	}
	w.found = nil
}

func TestSilentPaymentsAreFoundInOldBlocksNewBlocksAndTheMempool(t *testing.T) {
	t.Parallel()
	for name, rest := range map[string]bool{"over REST": true, "over RPC": false} {
		t.Run(name, func(t *testing.T) { testSilentPayments(t, rest) })
	}
}

func testSilentPayments(t *testing.T, rest bool) {
	const change, label, otherLabel = 0, 7, 8
	us, them := sender.NewReceiver("us"), sender.NewReceiver("them")
	blocks := smallChain()
	coins, filling := fillPurse(t, coinbaseCoin(t, blocks, 20))
	blocks = extend(blocks, 0, filling)
	var old []silentPayment
	for kind := range sender.Uncompressed {
		alone, first := coins.pay(us, sender.NoLabel, len(blocks), kind)
		mixed, second := coins.pay(us, []int{change, label}[kind%2], len(blocks),
			sender.P2WSH, kind, sender.Uncompressed, sender.TaprootWithoutKey, sender.TaprootKey)
		theirs, _ := coins.pay(them, sender.NoLabel, 0, kind)
		unasked, _ := coins.pay(us, otherLabel, 0, kind)
		blocks = extend(blocks, 0, theirs, alone, unasked, mixed)
		old = append(old, first, second)
	}
	node := rigtest.Bitcoind(t, rig.NodeOptions{REST: rest, ZMQ: true}, blocks)
	waiting, inMempool := coins.pay(us, label, 0, sender.TaprootKey, sender.P2PKH)
	check(t, node.Send(t.Context(), waiting))

	s := serve(t, &node.RPC, "--index.undo-blocks", "2", "--log.level", "debug")
	err := s.dial().Call(nil, subscribeSilent, us.Params()...)
	check(t, lacks("the refusal", fmt.Sprint(err), []string{"index.silent_payments"}))
	s.stop()
	s.Args = append(s.Args, "--index.silent-payments=true")
	s.serve()
	w := s.scan(us, 0, label)
	w.expect(append(slices.Clone(old), inMempool)...)
	check(t, lacks("the reply", string(w.reply), []string{`{"address":"sprt1q`, `"labels":[0,7],"start_height":0}`}))
	s.scan(us, fmt.Sprintf("%d-%d", old[2].Height, old[4].Height), label).expect(old[2:6]...)
	s.scan(us, old[8].Height).expect(old[8:]...)
	s.scan(us, blocks[old[0].Height].Header.Timestamp.Unix(), label).expect(append(old, inMempool)...)

	parent, first := coins.pay(us, change, 0, sender.NestedP2WPKH)
	check(t, w.Call(nil, "blockchain.scripthash.subscribe", model.ScriptHash(parent.TxOut[1].PkScript)))
	check(t, node.Send(t.Context(), parent))
	w.expect(first)
	if fmt.Sprint(w.others) != "[blockchain.scripthash.subscribe]" {
		t.Errorf("want the payment and then its script's status; after it came %v", w.others)
	}
	unseen, mined := coins.pay(us, sender.NoLabel, len(blocks), sender.TaprootScript)
	fork := blocks
	mine(t, &node.RPC, fork, waiting, parent, unseen)
	w.expect(mined)

	blocks = extend(extend(fork, 1), 1, unseen, waiting, parent)
	rigtest.Submit(t, &node.RPC, blocks[len(fork):]...)
	for _, payment := range []*silentPayment{&mined, &inMempool, &first} {
		payment.Height = len(blocks) - 1
	}
	w.expect(mined, inMempool, first)

	var address string
	check(t, w.Call(&address, "blockchain.silentpayments.unsubscribe", us.Params()...))
	check(t, lacks("the reply", string(w.reply), []string{`"` + address + `"`}))
	late, _ := coins.pay(us, sender.NoLabel, 0, sender.P2WPKH)
	s.reach(rigtest.Model(t, mine(t, &node.RPC, blocks, late)))
	w.expect()
	s.says(true, "status", fmt.Sprint("silent payments at block ", len(blocks)))
	s.expectNoTraceOf(us, address)
}

func (s server) expectNoTraceOf(wallet sender.Receiver, address string) {
	_, metrics := s.get("/metrics")
	_, status := s.get("/status")
	s.stop()
	places := map[string]string{"the log": s.Log(), "the metrics": metrics, "the status": status}
	check(s.t, filepath.WalkDir(s.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var content []byte
			content, err = os.ReadFile(path)
			places[path] = string(content)
		}
		return err
	}))
	for place, text := range places {
		for _, secret := range []string{wallet.Params()[0].(string), string(wallet.Scan.Serialize()), address} {
			if strings.Contains(text, secret) {
				s.t.Errorf("%s holds the scan key or the address", place)
			}
		}
	}
}
