package e2e_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"github.com/tidwall/gjson"

	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// The outputs have one program under witness versions 0, 1, 2 and 16.
func TestEachWitnessVersionHasItsOwnAddress(t *testing.T) {
	t.Parallel()
	var outputs []*wire.TxOut
	for i, opcode := range []byte{0x00, 0x51, 0x52, 0x60} {
		script := append([]byte{opcode, 20}, bytes.Repeat([]byte{1}, 20)...)
		outputs = append(outputs, wire.NewTxOut(int64(1000+i), script))
	}
	blocks := smallChain()
	payment := chaingen.Spend(coinbaseCoin(t, blocks, 20), outputs...)
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, extend(blocks, 0, payment))
	s := serve(t, &node.RPC)

	_, tx := s.get("/api/tx/" + payment.TxHash().String())
	for i, output := range outputs {
		var decoded struct{ Address string }
		check(t, node.Call(t.Context(), &decoded, "decodescript", hex.EncodeToString(output.PkScript)))
		shown := gjson.Get(tx, fmt.Sprintf("vout.%d.scriptpubkey_address", i)).Str
		if shown != decoded.Address {
			t.Errorf("output %d has the address %q, want %s", i, shown, decoded.Address)
		}
		_, coins := s.get("/api/address/" + decoded.Address + "/utxo")
		if gjson.Get(coins, "#.vout").Raw != fmt.Sprintf("[%d]", i) {
			t.Errorf("%s has the coins %s, want output %d alone", decoded.Address, coins, i)
		}
		s.says(true, "query "+decoded.Address, fmt.Sprintf("Confirmed 0.0000%d BTC", output.Value))
	}
}
