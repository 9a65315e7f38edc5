// Package silent is the arithmetic of silent payments (BIP 352): a transaction's tweak, and the outputs by which it
// would pay a wallet. docs/silent-payments.md says how a scan is made fast.
package silent

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/btcsuite/btcd/address/v2/bech32"

	"electrod/internal/chain"
	"electrod/internal/secp"
)

// PublicKey is a compressed point.
type PublicKey = secp.PublicKey

// OutputKey is the x of a Taproot output's key.
type OutputKey [32]byte

// Script is the output's script.
func (k *OutputKey) Script() []byte { return slices.Concat([]byte{0x51, 32}, k[:]) }

// Label tells a wallet's addresses apart. 0 is for its change.
type Label uint32

// MaxLabels is how many a wallet may have besides 0.
const MaxLabels = 10

// Wallet can recognise payments, and cannot spend them. It is safe for concurrent use until Wipe.
type Wallet struct {
	scanKey     [32]byte
	scan, spend secp.Point
	labelPoints []secp.Point
	labels      []Label
	plan        plan
}

// What NewWallet refuses. No error repeats a key.
var (
	ErrScanKey  = errors.New("the scan key is not a private key")
	ErrSpendKey = errors.New("the spend key is not a compressed public key")
	ErrLabels   = errors.New("there are too many labels")
)

// NewWallet adds label 0 to those given.
func NewWallet(scanKey *[32]byte, spendKey *PublicKey, labels []Label) (*Wallet, error) {
	w := &Wallet{scanKey: *scanKey}
	var ok bool
	w.scan, ok = secp.TimesG(scanKey)
	if !ok {
		return nil, ErrScanKey
	}
	w.spend, ok = secp.Parse(spendKey)
	if !ok {
		return nil, ErrSpendKey
	}
	w.labels = slices.Compact(slices.Sorted(slices.Values(append([]Label{0}, labels...))))
	if len(w.labels) > 1+MaxLabels {
		return nil, ErrLabels
	}
	spendKeys := []secp.Point{w.spend}
	for _, label := range w.labels {
		hash := taggedHash(&labelTag, scanKey[:], binary.BigEndian.AppendUint32(nil, uint32(label)))
		labelPoint, inRange := secp.TimesG(&hash)
		labelled, finite := w.spend, false
		if inRange {
			labelled, finite = secp.Sum(w.spend, labelPoint)
		}
		if !finite {
			return nil, ErrSpendKey
		}
		w.labelPoints = append(w.labelPoints, labelPoint)
		spendKeys = append(spendKeys, labelled)
	}
	w.plan = newPlan(scanKey, spendKeys)
	return w, nil
}

// Wipe overwrites the scan key.
func (w *Wallet) Wipe() { *w = Wallet{} }

// Labels are in order, from 0.
func (w *Wallet) Labels() []Label { return w.labels }

// Address is the wallet's address without a label.
func (w *Wallet) Address(network *chain.Network) string {
	prefix := "tsp"
	switch network {
	case chain.Mainnet:
		prefix = "sp"
	case chain.Regtest:
		prefix = "sprt"
	}
	scan, spend := w.scan.Compressed(), w.spend.Compressed()
	const version = 0
	data, _ := bech32.ConvertBits(slices.Concat(scan[:], spend[:]), 8, 5, true) // fails only for other widths
	address, _ := bech32.EncodeM(prefix, append([]byte{version}, data...))
	return address
}

// OutputsPerTweak is how many keys Outputs gives for each tweak: one without a label, and one for each of Labels.
func (w *Wallet) OutputsPerTweak() int { return 1 + len(w.labels) }

// ErrTweak means that a tweak is not a point of the curve.
var ErrTweak = errors.New("a tweak is not a public key")

// Outputs gives the keys that a transaction's first payment to the wallet could have, for each tweak in turn.
func (w *Wallet) Outputs(path Path, tweaks []PublicKey) ([]OutputKey, error) {
	const leastBatch = 8 // below which the inversions cost more than is saved
	each := w.OutputsPerTweak()
	outputs := make([]OutputKey, len(tweaks)*each)
	rest := outputs
	for batch := range slices.Chunk(tweaks, BatchSize) {
		batched := path.multiply != nil && w.plan.usable && len(batch) >= leastBatch
		if !batched || !path.batch(w, batch, rest) {
			if err := w.oneByOne(batch, rest); err != nil {
				return nil, err
			}
		}
		rest = rest[len(batch)*each:]
	}
	return outputs, nil
}

// oneByOne leaves an output zero if it is at infinity, where nothing can be paid.
func (w *Wallet) oneByOne(tweaks []PublicKey, outputs []OutputKey) error {
	for i := range tweaks {
		tweak, ok := secp.Parse(&tweaks[i])
		if !ok {
			return ErrTweak
		}
		secret, _ := tweak.TimesSecret(&w.scanKey) // NewWallet has checked the key
		hash := firstOutputHash(&secret)
		its := outputs[i*w.OutputsPerTweak():][:w.OutputsPerTweak()]
		clear(its)
		plain, finite := w.spend.PlusTimesG(&hash)
		if finite {
			its[0], _ = plain.Coordinates()
		}
		for j, labelled := range w.labelPoints {
			ok := true
			if finite {
				labelled, ok = secp.Sum(plain, labelled)
			}
			if ok {
				its[1+j], _ = labelled.Coordinates()
			}
		}
	}
	return nil
}

var (
	inputsTag = sha256.Sum256([]byte("BIP0352/Inputs"))
	secretTag = sha256.Sum256([]byte("BIP0352/SharedSecret"))
	labelTag  = sha256.Sum256([]byte("BIP0352/Label"))
)

// taggedHash is BIP 340's.
func taggedHash(tag *[32]byte, first, second []byte) [32]byte {
	var room [64 + 36 + 33]byte
	text := append(room[:0], tag[:]...)
	text = append(text, tag[:]...)
	text = append(text, first...)
	return sha256.Sum256(append(text, second...))
}

func firstOutputHash(secret *PublicKey) [32]byte {
	var index [4]byte
	return taggedHash(&secretTag, secret[:], index[:])
}
