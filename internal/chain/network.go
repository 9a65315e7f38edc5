package chain

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/btcsuite/btcd/chaincfg/v2"
)

// Network is one of the Bitcoin chains that electrod can serve.
type Network struct {
	Name    string
	Params  *chaincfg.Params
	RPCPort int    // Bitcoin Core's default
	Subdir  string // of Bitcoin Core's data directory
	aliases []string
}

// The supported networks.
var (
	Mainnet  = &Network{"mainnet", &chaincfg.MainNetParams, 8332, "", []string{"main", "bitcoin"}}
	Testnet3 = &Network{"testnet3", &chaincfg.TestNet3Params, 18332, "testnet3", []string{"test", "testnet"}}
	Testnet4 = &Network{"testnet4", &chaincfg.TestNet4Params, 48332, "testnet4", nil}
	Signet   = &Network{"signet", &chaincfg.SigNetParams, 38332, "signet", nil}
	Regtest  = &Network{"regtest", &chaincfg.RegressionNetParams, 18443, "regtest", nil}

	// Networks lists them all.
	Networks = []*Network{Mainnet, Testnet3, Testnet4, Signet, Regtest}
)

// NetworkNamed finds a network by its name or by Bitcoin Core's, in any case.
func NetworkNamed(name string) (*Network, error) {
	lower := strings.ToLower(name)
	var names []string
	for _, n := range Networks {
		if lower == n.Name || slices.Contains(n.aliases, lower) {
			return n, nil
		}
		names = append(names, n.Name)
	}
	return nil, fmt.Errorf("unknown network %q; use one of %s", name, strings.Join(names, ", "))
}

// DescribeGenesis names the network that starts at genesis, for messages.
func DescribeGenesis(genesis BlockHash) string {
	for _, n := range Networks {
		if n.GenesisHash() == genesis {
			return n.Name
		}
	}
	return "an unknown chain with genesis block " + genesis.String()
}

// segwitHeights are Bitcoin Core's. The other networks have had segwit from their start.
var segwitHeights = map[*Network]Height{Mainnet: 481_824, Testnet3: 834_624}

// HasSegwit reports whether segwit is in force at a height.
func (n *Network) HasSegwit(height Height) bool { return height >= segwitHeights[n] }

// TaprootHeight is a block before which no wallet can have made a silent payment.
func (n *Network) TaprootHeight() Height {
	if n == Mainnet {
		return 709_632
	}
	return 0
}

// GenesisHash identifies the network. All signets share one.
func (n *Network) GenesisHash() BlockHash { return BlockHash(*n.Params.GenesisHash) }

// Genesis parses the network's first block.
func (n *Network) Genesis() (*Block, error) {
	var raw bytes.Buffer
	if err := n.Params.GenesisBlock.Serialize(&raw); err != nil {
		return nil, err
	}
	block := new(Block)
	return block, block.Parse(raw.Bytes())
}
