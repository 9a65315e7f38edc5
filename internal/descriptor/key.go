package descriptor

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/btcsuite/btcd/btcutil/v2/hdkeychain"

	"electrod/internal/chain"
	"electrod/internal/secp"
)

// key is a public key, or the parent of a range of them.
type key struct {
	point     secp.Point
	chainCode []byte
	ranged    bool
}

var errNoChild = errors.New("a key has no such child")

// child is BIP 32's derivation. hdkeychain's takes several times as long, and that is most of a wallet's scan.
func (k key) child(index uint32) (key, error) {
	parent := k.point.Compressed()
	mac := hmac.New(sha512.New, k.chainCode)
	mac.Write(binary.BigEndian.AppendUint32(parent[:], index))
	sum := mac.Sum(nil)
	point, ok := secp.TimesG((*[32]byte)(sum)) // by its table, which is faster than PlusTimesG
	if ok {
		point, ok = secp.Sum(point, k.point)
	}
	if !ok {
		return key{}, errNoChild
	}
	return key{point: point, chainCode: sum[32:]}, nil
}

// at gives a range's key, or the key itself.
func (k key) at(index uint32) (secp.Point, error) {
	if !k.ranged {
		return k.point, nil
	}
	child, err := k.child(index)
	return child.point, err
}

// keyKind is what an extended key's first letters say (SLIP 132).
type keyKind struct {
	mainnet bool
	forms   []string // of the descriptors that it may stand for alone; none for one key of a multisig wallet
}

var anyForm = []string{"wpkh(%s)", "tr(%s)", "sh(wpkh(%s))", "pkh(%s)"}

var keyKinds = map[string]keyKind{
	"xpub": {true, anyForm}, "ypub": {true, anyForm[2:3]}, "zpub": {true, anyForm[:1]},
	"tpub": {false, anyForm}, "upub": {false, anyForm[2:3]}, "vpub": {false, anyForm[:1]},
	"Ypub": {mainnet: true}, "Zpub": {mainnet: true}, "Upub": {}, "Vpub": {},
}

func parseExtended(text string, network *chain.Network) (key, error) {
	kind, known := keyKinds[text[:min(len(text), 4)]]
	extended, err := hdkeychain.NewKeyFromString(text)
	switch {
	case !known:
		return key{}, errors.New("a key is neither an extended public key nor a compressed one in hexadecimal")
	case err != nil:
		return key{}, errors.New("an extended key has a wrong or missing character; copy it again")
	case extended.IsPrivate():
		return key{}, ErrPrivate
	case kind.mainnet != (network == chain.Mainnet):
		return key{}, fmt.Errorf("an extended key is for another network than %s", network.Name)
	}
	public, err := extended.ECPubKey()
	if err != nil {
		return key{}, err
	}
	point, _ := secp.Parse((*secp.PublicKey)(public.SerializeCompressed())) // which is on the curve
	return key{point: point, chainCode: bytes.Clone(extended.ChainCode())}, nil
}

var origin = regexp.MustCompile(`^\[[0-9a-fA-F]{8}(/\d+['hH]?)*\]`)

// parseKey takes a key without alternatives in its path. xOnly also allows one of 32 bytes.
func parseKey(text string, network *chain.Network, xOnly bool) (key, error) {
	steps := strings.Split(origin.ReplaceAllString(text, ""), "/")
	if raw, err := hex.DecodeString(steps[0]); err == nil && len(steps) == 1 {
		return parsePlain(raw, xOnly)
	}
	k, err := parseExtended(steps[0], network)
	if err != nil {
		return key{}, err
	}
	if len(steps) == 1 {
		return key{}, errors.New("an extended key has no path, so it would stand for one address; put /<0;1>/* after it")
	}
	const longestPath = 10
	if len(steps) > 1+longestPath {
		return key{}, fmt.Errorf("a key's path has over %d steps", longestPath)
	}
	for i, step := range steps[1:] {
		if step == "*" && i == len(steps)-2 {
			k.ranged = true
			break
		}
		index, err := strconv.ParseUint(step, 10, 31)
		if err != nil {
			return key{}, errors.New("a key's path has a step that is hardened or no number; export the account's key")
		}
		k, err = k.child(uint32(index))
		if err != nil {
			return key{}, err
		}
	}
	return k, nil
}

func parsePlain(raw []byte, xOnly bool) (key, error) {
	if xOnly && len(raw) == 32 {
		const evenY = 2
		raw = append([]byte{evenY}, raw...)
	}
	if len(raw) == len(secp.PublicKey{}) {
		if point, ok := secp.Parse((*secp.PublicKey)(raw)); ok {
			return key{point: point}, nil
		}
	}
	return key{}, errors.New("a key in hexadecimal is not a compressed public key")
}
