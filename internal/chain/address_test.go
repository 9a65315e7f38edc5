package chain_test

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"electrod/internal/chain"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// The witness addresses are BIP 350's test vectors.
func TestKnownAddresses(t *testing.T) {
	const (
		key20 = "751e76e8199196d454941c45d1b3a323f1433bd6"
		key32 = "000000c4a5cad46221b2a187905e5266362b99d5e91c6ce24d165dab93e86433"
		point = "79be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798"
	)
	for _, c := range []struct {
		network         *chain.Network
		address, script string
	}{
		{chain.Mainnet, "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4", "0014" + key20},
		{chain.Mainnet, "bc1pw508d6qejxtdg4y5r3zarvary0c5xw7kw508d6qejxtdg4y5r3zarvary0c5xw7kt5nd6y", "5128" + key20 + key20},
		{chain.Mainnet, "bc1sw50qgdz25j", "6002751e"},
		{chain.Mainnet, "bc1zw508d6qejxtdg4y5r3zarvaryvaxxpcs", "5210" + key20[:32]},
		{chain.Mainnet, "bc1p0xlxvlhemja6c4dqv22uapctqupfhlxm9h8z3k2e72q4k9hcz7vqzk5jj0", "5120" + point},
		{chain.Testnet3, "tb1qqqqqp399et2xygdj5xreqhjjvcmzhxw4aywxecjdzew6hylgvsesrxh6hy", "0020" + key32},
		{chain.Signet, "tb1pqqqqp399et2xygdj5xreqhjjvcmzhxw4aywxecjdzew6hylgvsesf3hn0c", "5120" + key32},
		{chain.Mainnet, "1BgGZ9tcN4rm9KBzDn7KprQz87SZ26SAMH", "76a914" + key20 + "88ac"},
	} {
		script, err := c.network.AddressScript(" " + c.address + "\n")
		if err != nil || hex.EncodeToString(script) != c.script || c.network.Address(script) != c.address {
			t.Errorf("%s gives %x (%v), which gives %q", c.address, script, err, c.network.Address(script))
		}
		if _, err := chain.Regtest.AddressScript(c.address); err == nil {
			t.Errorf("%s passes for a regtest address", c.address)
		}
	}
	script, err := chain.Mainnet.AddressScript("02" + point)
	if err != nil || hex.EncodeToString(script) != "2102"+point+"ac" {
		t.Errorf("a public key gives %x (%v)", script, err)
	}
}

// All but the first are from BIP 173 and BIP 350.
func TestBadAddressesAreRefused(t *testing.T) {
	for fault, text := range map[string]string{
		"nothing":                " ",
		"another prefix":         "tc1p0xlxvlhemja6c4dqv22uapctqupfhlxm9h8z3k2e72q4k9hcz7vq5zuyut",
		"a wrong checksum":       "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t5",
		"Bech32 for version 1":   "bc1p0xlxvlhemja6c4dqv22uapctqupfhlxm9h8z3k2e72q4k9hcz7vqh2y7hd",
		"Bech32 for version 2":   "tb1z0xlxvlhemja6c4dqv22uapctqupfhlxm9h8z3k2e72q4k9hcz7vqglt7rf",
		"Bech32 for version 16":  "BC1S0XLXVLHEMJA6C4DQV22UAPCTQUPFHLXM9H8Z3K2E72Q4K9HCZ7VQ54WELL",
		"Bech32m for version 0":  "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kemeawh",
		"Bech32m for a script":   "tb1q0xlxvlhemja6c4dqv22uapctqupfhlxm9h8z3k2e72q4k9hcz7vq24jc47",
		"a foreign letter":       "bc1p38j9r5y49hruaue7wxjce0updqjuyyx0kh56v8s25huc6995vvpql3jow4",
		"version 17":             "BC130XLXVLHEMJA6C4DQV22UAPCTQUPFHLXM9H8Z3K2E72Q4K9HCZ7VQ7ZWS8R",
		"1 byte":                 "bc1pw5dgrnzv",
		"41 bytes":               "bc1p0xlxvlhemja6c4dqv22uapctqupfhlxm9h8z3k2e72q4k9hcz7v8n0nx0muaewav253zgeav",
		"16 bytes for version 0": "BC1QR508D6QEJXTDG4Y5R3ZARVARYV98GJ9P",
		"mixed case":             "tb1p0xlxvlhemja6c4dqv22uapctqupfhlxm9h8z3k2e72q4k9hcz7vq47Zagq",
		"too much padding":       "bc1p0xlxvlhemja6c4dqv22uapctqupfhlxm9h8z3k2e72q4k9hcz7v07qwwzcrf",
		"padding that is not 0":  "tb1p0xlxvlhemja6c4dqv22uapctqupfhlxm9h8z3k2e72q4k9hcz7vpggkg4j",
		"no data":                "bc1gmk9yu",
	} {
		for _, network := range chain.Networks {
			if script, err := network.AddressScript(text); err == nil {
				t.Errorf("%s on %s gives %x", fault, network.Name, script)
			}
		}
	}
}

// sampleScripts has both base58 kinds, and every witness version with every length up to one too many.
func sampleScripts(seed byte) [][]byte {
	source := rand.NewChaCha8([32]byte{seed})
	random := func(length int) []byte {
		data := make([]byte, length)
		_, _ = source.Read(data) // never fails
		return data
	}
	scripts := [][]byte{
		slices.Concat([]byte{0x76, 0xa9, 20}, random(20), []byte{0x88, 0xac}),
		slices.Concat([]byte{0xa9, 20}, random(20), []byte{0x87}),
	}
	for version := range byte(17) {
		opcode := version
		if version > 0 {
			opcode += 0x50
		}
		for length := range byte(42) {
			scripts = append(scripts, append([]byte{opcode, length}, random(int(length))...))
		}
	}
	return scripts
}

func TestAnAddressLeadsBackToItsScript(t *testing.T) {
	for seed, network := range chain.Networks {
		addresses := 0
		for _, script := range sampleScripts(byte(seed)) {
			text := network.Address(script)
			if text == "" {
				continue
			}
			addresses++
			spellings := []string{text, "\t" + text + " "}
			if strings.HasPrefix(text, network.Params.Bech32HRPSegwit) {
				spellings = append(spellings, strings.ToUpper(text))
			}
			for _, spelling := range spellings {
				back, err := network.AddressScript(spelling)
				if err != nil || !bytes.Equal(back, script) {
					t.Errorf("%x gives %q, which gives %x (%v)", script, spelling, back, err)
				}
			}
		}
		if want := 2 + 2 + 16*39; addresses != want {
			t.Errorf("%d scripts have an address on %s, want %d", addresses, network.Name, want)
		}
	}
}

func TestAddressesAgreeWithTheNode(t *testing.T) {
	rigtest.SkipIfShort(t)
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, nil)
	for _, script := range sampleScripts(0) {
		var decoded struct{ Address string }
		rigtest.Check(t, node.Call(t.Context(), &decoded, "decodescript", hex.EncodeToString(script)))
		if got := chain.Regtest.Address(script); got != decoded.Address {
			t.Errorf("%x gives %q, and the node says %q", script, got, decoded.Address)
		}
		if decoded.Address == "" {
			continue
		}
		for _, text := range []string{decoded.Address, strings.ToUpper(decoded.Address), decoded.Address + "q"} {
			var validated struct{ ScriptPubKey string }
			rigtest.Check(t, node.Call(t.Context(), &validated, "validateaddress", text))
			got, _ := chain.Regtest.AddressScript(text) // no script, if it is refused
			if hex.EncodeToString(got) != validated.ScriptPubKey {
				t.Errorf("%s gives %x, and the node says %q", text, got, validated.ScriptPubKey)
			}
		}
	}
}
