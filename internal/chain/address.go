package chain

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/address/v2/base58"
	"github.com/btcsuite/btcd/address/v2/bech32"
	"github.com/btcsuite/btcd/txscript/v2"
)

// Witness addresses follow the general rule of BIP 173 and BIP 350. btcd's address types cannot be used for them:
// they know only today's kinds, and take any program of 20 bytes for version 0.

// Address gives the address of an output script, or "" if it has none.
func (n *Network) Address(script []byte) string {
	switch {
	case txscript.IsPayToPubKeyHash(script):
		return base58.CheckEncode(script[3:23], n.Params.PubKeyHashAddrID)
	case txscript.IsPayToScriptHash(script):
		return base58.CheckEncode(script[2:22], n.Params.ScriptHashAddrID)
	}
	version, program, err := txscript.ExtractWitnessProgramInfo(script)
	if err != nil || !hasAddress(version, program) {
		return ""
	}
	encode := bech32.EncodeM
	if version == 0 {
		encode = bech32.Encode
	}
	// Neither call can fail: the groups are padded, and each has five bits.
	groups, _ := bech32.ConvertBits(program, 8, 5, true)
	text, _ := encode(n.Params.Bech32HRPSegwit, append([]byte{byte(version)}, groups...))
	return text
}

// AddressScript gives the output script of one of the network's addresses. A public key in hexadecimal stands for
// the script that pays straight to it.
func (n *Network) AddressScript(text string) ([]byte, error) {
	text = strings.TrimSpace(text)
	script, ok := n.decodeAddress(text)
	if !ok {
		return nil, fmt.Errorf("that is not a %s address%s", n.Name, n.whyNoAddress(text))
	}
	return script, nil
}

func (n *Network) decodeAddress(text string) (script []byte, ok bool) {
	if strings.HasPrefix(strings.ToLower(text), n.Params.Bech32HRPSegwit+"1") {
		return n.witnessScript(text)
	}
	return n.legacyScript(text)
}

var addressShape = regexp.MustCompile(`(?i)^((bc|tb|bcrt)1\w{8,}|[123mn]\w{24,36})$`)

// whyNoAddress ends a sentence with the cause, if that can be told.
func (n *Network) whyNoAddress(text string) string {
	for _, other := range Networks {
		if _, ok := other.decodeAddress(text); ok {
			return ": it is for another network, such as " + other.Name
		}
	}
	_, okInLowerCase := n.decodeAddress(strings.ToLower(text))
	switch {
	case okInLowerCase:
		return ": it mixes capitals and small letters"
	case addressShape.MatchString(text):
		return ": it has a wrong or missing character, so copy it again"
	}
	return ""
}

// AddressHash gives the script hash of one of the network's addresses.
func (n *Network) AddressHash(text string) (ScriptHash, error) {
	script, err := n.AddressScript(text)
	return HashScript(script), err
}

func (n *Network) legacyScript(text string) (script []byte, ok bool) {
	decoded, err := address.DecodeAddress(text, n.Params)
	if err != nil || !decoded.IsForNet(n.Params) {
		return nil, false
	}
	script, err = txscript.PayToAddrScript(decoded)
	return script, err == nil
}

func (n *Network) witnessScript(text string) (script []byte, ok bool) {
	prefix, groups, checksum, err := bech32.DecodeGeneric(text)
	if err != nil || prefix != n.Params.Bech32HRPSegwit || len(groups) == 0 {
		return nil, false
	}
	version := int(groups[0])
	program, err := bech32.ConvertBits(groups[1:], 5, 8, false)
	if err != nil || !hasAddress(version, program) {
		return nil, false
	}
	opcode := byte(txscript.OP_0)
	rightChecksum := bech32.Version0
	if version > 0 {
		opcode = byte(txscript.OP_1 + version - 1)
		rightChecksum = bech32.VersionM
	}
	return append([]byte{opcode, byte(len(program))}, program...), checksum == rightChecksum
}

// hasAddress reports whether a witness program is one that can be paid to.
func hasAddress(version int, program []byte) bool {
	if version == 0 {
		return len(program) == 20 || len(program) == 32
	}
	return version <= 16 && len(program) >= 2 && len(program) <= 40
}
