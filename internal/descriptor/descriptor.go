// Package descriptor derives a wallet's scripts from its output descriptors (BIPs 380 to 386, and 389) or its extended
// public key. No error repeats any of its input.
package descriptor

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/txscript/v2"

	"electrod/internal/chain"
	"electrod/internal/secp"
)

// ErrPrivate refuses a key that can spend.
var ErrPrivate = errors.New("that holds a private key or a seed, which no server should be given; " +
	"export the wallet's public key or descriptor")

// Branch is one range of a wallet's scripts, such as those for its change, or a single script.
type Branch struct {
	Change bool // by the convention that its keys' last fixed step is 1
	keys   []key
	script func(keys []secp.Point) ([]byte, error)
}

// Ranged reports whether there are scripts beyond index 0.
func (b *Branch) Ranged() bool {
	return slices.ContainsFunc(b.keys, func(k key) bool { return k.ranged })
}

// Keys is how many are derived for each script.
func (b *Branch) Keys() int { return len(b.keys) }

// Script derives one.
func (b *Branch) Script(index uint32) (script []byte, err error) {
	points := make([]secp.Point, len(b.keys))
	for i, k := range b.keys {
		points[i], err = k.at(index)
		if err != nil {
			return nil, err
		}
	}
	return b.script(points)
}

// FromKey gives the branches that an extended public key may stand for: for an xpub, those of every kind of address.
func FromKey(text string, network *chain.Network) (branches []Branch, err error) {
	bare := origin.ReplaceAllString(text, "")
	if _, err := parseExtended(bare, network); err != nil {
		return nil, err
	}
	forms := keyKinds[bare[:4]].forms
	if len(forms) == 0 {
		return nil, errors.New("that is one key of a multisig wallet; give the wallet's descriptor, which has them all")
	}
	for _, form := range forms {
		more, err := Parse(fmt.Sprintf(form, bare+"/<0;1>/*"), network)
		if err != nil {
			return nil, err
		}
		branches = append(branches, more...)
	}
	return branches, nil
}

var alternatives = regexp.MustCompile(`<[^<>]*>`)

// Parse gives a branch for each of a descriptor's alternative paths.
func Parse(text string, network *chain.Network) (branches []Branch, err error) {
	body, sum, hasSum := strings.Cut(text, "#")
	if hasSum && sum != checksum(body) {
		return nil, errors.New("the descriptor does not match its checksum; copy it again")
	}
	const mostPaths = 4
	paths := 1 + strings.Count(alternatives.FindString(body), ";")
	for _, each := range alternatives.FindAllString(body, -1) {
		if 1+strings.Count(each, ";") != paths || paths > mostPaths {
			return nil, fmt.Errorf("each <…> of a descriptor must have the same number of paths, at most %d", mostPaths)
		}
	}
	for path := range paths {
		choose := func(each string) string { return strings.Split(strings.Trim(each, "<>"), ";")[path] }
		single := alternatives.ReplaceAllStringFunc(body, choose)
		branch, err := parseBranch(single, network)
		if err != nil {
			return nil, err
		}
		branch.Change = strings.Contains(single, "/1/*")
		branches = append(branches, branch)
	}
	return branches, nil
}

var errUnsupported = errors.New("that kind of descriptor is not supported; these are: pkh, wpkh, sh(wpkh), " +
	"tr with one key, and multi or sortedmulti in sh, wsh or sh(wsh)")

// inside gives the argument of name(…).
func inside(text, name string) (string, bool) {
	rest, opens := strings.CutPrefix(text, name+"(")
	argument, closes := strings.CutSuffix(rest, ")")
	return argument, opens && closes
}

func parseBranch(text string, network *chain.Network) (b Branch, err error) {
	text, inSh := unwrap(text, "sh")
	text, inWsh := unwrap(text, "wsh")
	name, _, _ := strings.Cut(text, "(")
	arguments, closed := inside(text, name)
	if !closed || strings.ContainsAny(arguments, "(){}") {
		return b, errUnsupported
	}
	keyTexts := strings.Split(arguments, ",")
	single := len(keyTexts) == 1 && !inWsh
	switch {
	case (name == "multi" || name == "sortedmulti") && (inSh || inWsh):
		b.script, err = multisig(keyTexts[0], len(keyTexts)-1, name == "sortedmulti")
		keyTexts = keyTexts[1:]
	case name == "wpkh" && single:
		b.script = payToWitnessKeyHash
	case name == "pkh" && single && !inSh:
		b.script = payToKeyHash
	case name == "tr" && single && !inSh:
		b.script = payToTaproot
	default:
		err = errUnsupported
	}
	for i := 0; i < len(keyTexts) && err == nil; i++ {
		var k key
		k, err = parseKey(keyTexts[i], network, name == "tr")
		b.keys = append(b.keys, k)
	}
	if inWsh {
		b.wrap(func(script []byte) []byte { return slices.Concat([]byte{0, 32}, new(sha256.Sum256(script))[:]) })
	}
	if inSh {
		b.wrap(func(script []byte) []byte {
			return slices.Concat([]byte{txscript.OP_HASH160, 20}, address.Hash160(script), []byte{txscript.OP_EQUAL})
		})
	}
	return b, err
}

func unwrap(text, name string) (string, bool) {
	if argument, ok := inside(text, name); ok {
		return argument, true
	}
	return text, false
}

// wrap has the branch pay to a hash of its script.
func (b *Branch) wrap(outer func([]byte) []byte) {
	inner := b.script
	b.script = func(keys []secp.Point) ([]byte, error) {
		script, err := inner(keys)
		return outer(script), err
	}
}

func keyHash(key *secp.Point) []byte { return address.Hash160(new(key.Compressed())[:]) }

func payToWitnessKeyHash(keys []secp.Point) ([]byte, error) {
	return slices.Concat([]byte{0, 20}, keyHash(&keys[0])), nil
}

func payToKeyHash(keys []secp.Point) ([]byte, error) {
	before := []byte{txscript.OP_DUP, txscript.OP_HASH160, 20}
	after := []byte{txscript.OP_EQUALVERIFY, txscript.OP_CHECKSIG}
	return slices.Concat(before, keyHash(&keys[0]), after), nil
}

// payToTaproot commits to no script, as BIP 86 has it.
func payToTaproot(keys []secp.Point) ([]byte, error) {
	internal := keys[0].Compressed()
	internal[0] = 2 // an even y
	even, _ := secp.Parse(&internal)
	output, ok := even.PlusTimesG((*[32]byte)(chainhash.TaggedHash(chainhash.TagTapTweak, internal[1:])))
	if !ok {
		return nil, errNoChild
	}
	x, _ := output.Coordinates()
	return slices.Concat([]byte{txscript.OP_1, 32}, x[:]), nil
}

func multisig(threshold string, count int, sorted bool) (func([]secp.Point) ([]byte, error), error) {
	needed, err := strconv.Atoi(threshold)
	if err != nil || needed < 1 || needed > count || count > txscript.MaxPubKeysPerMultiSig {
		return nil, errors.New("a multisig must need from 1 to all of its keys, of which there are at most 20")
	}
	return func(points []secp.Point) ([]byte, error) {
		keys := make([][]byte, len(points))
		for i := range points {
			keys[i] = new(points[i].Compressed())[:]
		}
		if sorted {
			slices.SortFunc(keys, bytes.Compare)
		}
		script := txscript.NewScriptBuilder().AddInt64(int64(needed))
		for _, key := range keys {
			script.AddData(key)
		}
		return script.AddInt64(int64(count)).AddOp(txscript.OP_CHECKMULTISIG).Script()
	}, nil
}
