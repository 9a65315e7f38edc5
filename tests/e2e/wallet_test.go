package e2e_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// seed is a test vector from Electrum's own test suite.
const seed = "bitter grass shiver impose acquire brush forget axis eager alone wine silver"

type wallet struct {
	*rig.Wallet
	t *testing.T
}

func startWallet(t *testing.T, find func() (string, error), server string) wallet {
	t.Helper()
	program, err := find()
	rigtest.Need(t, "Electrum", err)
	w, err := rig.StartWallet(rigtest.Context(t), program, t.TempDir(), seed, server)
	check(t, err)
	t.Cleanup(func() { w.Kill() })
	return wallet{w, t}
}

func (w wallet) text(command string, args map[string]any) (result string) {
	w.t.Helper()
	check(w.t, w.Call(w.t.Context(), &result, command, args))
	return result
}

// script is where the wallet wants to be paid.
func (w wallet) script() []byte {
	w.t.Helper()
	addr, err := address.DecodeAddress(w.text("getunusedaddress", nil), chain.Regtest.Params)
	check(w.t, err)
	script, err := txscript.PayToAddrScript(addr)
	check(w.t, err)
	return script
}

func (w wallet) awaitBalance(want map[string]string) {
	w.t.Helper()
	check(w.t, w.Await(rigtest.Context(w.t), func() error {
		var got map[string]string
		if err := w.Call(w.t.Context(), &got, "getbalance", nil); err != nil {
			return err
		}
		delete(got, "lightning")
		if !maps.Equal(got, want) {
			return fmt.Errorf("the balance is %v, want %v", got, want)
		}
		return nil
	}))
}

// awaitVerified waits for confirmations, which Electrum counts only once it has checked the merkle proof.
func (w wallet) awaitVerified(txid string, confirmations int64) {
	w.t.Helper()
	check(w.t, w.Await(rigtest.Context(w.t), func() error {
		var status struct{ Confirmations int64 }
		err := w.Call(w.t.Context(), &status, "get_tx_status", map[string]any{"txid": txid})
		if err != nil || status.Confirmations == confirmations {
			return err
		}
		return fmt.Errorf("%d confirmations, want %d", status.Confirmations, confirmations)
	}))
}

func TestElectrumReceivesVerifiesAndSpends(t *testing.T) {
	skipIfShort(t, slow)
	blocks := smallChain()
	node := rigtest.Bitcoind(t, rig.NodeOptions{REST: true, ZMQ: true}, blocks)
	s := serve(t, &node.RPC)
	w := startWallet(t, rig.FindElectrum, s.TLS+":s")
	w.awaitBalance(map[string]string{"confirmed": "0"})

	coins := coinbaseCoin(t, blocks, 20)
	change := chaingen.Owner(1).Pay(coins[0].Value - 150_001_000)
	payment := chaingen.Spend(coins, wire.NewTxOut(150_000_000, w.script()), change)
	check(t, node.Send(t.Context(), payment))
	w.awaitBalance(map[string]string{"confirmed": "0", "unconfirmed": "1.5"})

	blocks = mine(t, &node.RPC, blocks, pay(coinbaseCoin(t, blocks, 21), 2, 1000), payment)
	w.awaitBalance(map[string]string{"confirmed": "1.5"})
	w.awaitVerified(payment.TxHash().String(), 1)

	destination := addressOf(t, &node.RPC, 5000)
	signed := w.text("payto", map[string]any{"destination": destination, "amount": "0.4", "fee": "0.0001"})
	spendID := w.text("broadcast", map[string]any{"tx": signed})
	mempool, err := node.Mempool(t.Context())
	check(t, err)
	if len(mempool) != 1 || mempool[0].TxHash().String() != spendID {
		t.Fatalf("the node's mempool does not hold the wallet's spend %s", spendID)
	}
	blocks = mine(t, &node.RPC, blocks, mempool...)
	w.awaitBalance(map[string]string{"confirmed": "1.0999"})
	w.awaitVerified(spendID, 1)
	s.reach(rigtest.Model(t, blocks))
	log := w.Log()
	if strings.Count(log, "connection established") != 1 || !strings.Contains(log, "'1.6'") {
		t.Errorf("want one connection, at protocol 1.6:\n%s", log)
	}

	t.Run("protocol 1.4", func(t *testing.T) {
		old := startWallet(t, rig.FindOldElectrum, s.TLS+":s")
		old.awaitBalance(map[string]string{"confirmed": "1.0999"})
		old.awaitVerified(payment.TxHash().String(), 2)
		old.awaitVerified(spendID, 1)
		log := old.Log()
		if strings.Count(log, "connection established") != 1 || !strings.Contains(log, "'1.4'") {
			t.Errorf("want one connection, at protocol 1.4:\n%s", log)
		}
	})
	log = s.Log()
	if strings.Contains(log, destination) || strings.Contains(log, spendID) {
		t.Errorf("the log names an address or a transaction of the wallet:\n%s", log)
	}
}
