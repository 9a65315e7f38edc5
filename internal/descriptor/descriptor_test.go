package descriptor

import (
	"slices"
	"testing"

	"electrod/internal/chain"
)

// The keys and addresses are the test vectors of BIPs 49, 84 and 86. tests/e2e compares descriptors with a node's.
func TestAKeyAloneGivesItsWalletsFirstAddresses(t *testing.T) {
	const (
		upub = "upub5EFU65HtV5TeiSHmZZm7FUffBGy8UKeqp7vw43jYbvZPpoVsgU93oac7" +
			"Wk3u6moKegAEWtGNF8DehrnHtv21XXEMYRUocHqguyjknFHYfgY"
		zpub = "zpub6rFR7y4Q2AijBEqTUquhVz398htDFrtymD9xYYfG1m4wAcvPhXNfE3Ef" +
			"H1r1ADqtfSdVCToUG868RvUUkgDKf31mGDtKsAYz2oz2AGutZYs"
		xpub = "xpub6BgBgsespWvERF3LHQu6CnqdvfEvtMcQjYrcRzx53QJjSxarj2afYWcL" +
			"teoGVky7D3UKDP9QyrLprQ3VCECoY49yfdDEHGCtMMj92pReUsQ"
	)
	for _, c := range []struct {
		key     string
		network *chain.Network
		want    string
	}{
		{upub, chain.Testnet3, "2Mww8dCYPUpKHofjgcXcBCEGmniw9CoaiD2"},
		{zpub, chain.Mainnet, "bc1qcr8te4kr609gcawutmrza0j4xv80jy8z306fyu"},
		{zpub, chain.Mainnet, "bc1q8c6fshw2dlwun7ekn9qwf37cu2rn755upcp6el"}, // for change
		{xpub, chain.Mainnet, "bc1p5cyxnuxmeuwuvkwfem96lqzszd02n6xdcjrs20cac6yqjjwudpxqkedrcr"},
	} {
		branches, err := FromKey(c.key, c.network)
		var first []string
		for _, branch := range branches {
			script, _ := branch.Script(0)
			first = append(first, c.network.Address(script))
		}
		if !slices.Contains(first, c.want) {
			t.Errorf("%.4s: got %v (%v), want %s", c.key, first, err, c.want)
		}
	}
	if _, err := FromKey(zpub, chain.Regtest); err == nil {
		t.Error("a key of another network was taken")
	}
}
