package silent

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"electrod/internal/secp"
	"electrod/internal/testkit/rigtest"
)

var check = rigtest.Check

func randomScalar(random *rand.ChaCha8) *[32]byte {
	var s [32]byte
	_, _ = random.Read(s[:])
	return &s
}

func randomKeys(random *rand.ChaCha8, count int) (keys []PublicKey) {
	for len(keys) < count {
		key := PublicKey{2 + byte(random.Uint64()&1)}
		copy(key[1:], randomScalar(random)[:])
		if _, ok := secp.Parse(&key); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

func newWallet(t testing.TB, scanKey *[32]byte, spendKey PublicKey, labels ...Label) *Wallet {
	w, err := NewWallet(scanKey, &spendKey, labels)
	check(t, err)
	return w
}

// expectAgreement reports how many paths had to fall back on the library.
func expectAgreement(t *testing.T, w *Wallet, tweaks []PublicKey) (fellBack int) {
	t.Helper()
	want, err := w.Outputs(Library, tweaks)
	check(t, err)
	for _, path := range Paths()[1:] {
		got := make([]OutputKey, len(want))
		if !path.batch(w, tweaks, got) {
			fellBack++
			got, err = w.Outputs(path, tweaks)
			check(t, err)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%s differs from the library for %d tweaks", path.Name, len(tweaks))
		}
	}
	return fellBack
}

// SILENT_ROWS sets how many.
func TestRandomRowsAgreeWithTheLibrary(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	sizes := []int{BatchSize, 1, 7, 8, 31, 32, 33, BatchSize - 1}
	rows := rigtest.Scale(t, "SILENT_ROWS", 10_000)
	for round := 0; rows > 0; round++ {
		labels := []Label{1, 2, 3, 4, 5, 6, 7, 8, 9, 1<<32 - 1}[:round%(MaxLabels+1)]
		w := newWallet(t, randomScalar(random), randomKeys(random, 1)[0], labels...)
		count := sizes[round%len(sizes)]
		if expectAgreement(t, w, randomKeys(random, count)) > 0 {
			t.Fatal("a random batch fell back on the library")
		}
		rows -= count
	}
}

// extremePoints have the least and the greatest x, and limbs that are all ones or all zeros.
func extremePoints() (keys []PublicKey) {
	for _, x := range []string{
		"00", "fffffffffffffffffffffffffffffffffffffffffffffffffffffffefffffc00", "0fffffffffff00", "10000000000000",
		"ffffffffffff0000000000000fffffffffffff0000000000000fffffffffff00",
	} {
		key := PublicKey{2}
		copy(key[1:], fromHex(x)[:])
		for range 256 {
			key[32]++
			if _, ok := secp.Parse(&key); ok && (key[32] < 8 || key[32] > 0x26 && key[32] < 0x30 || key[32] > 0xf8) {
				odd := key
				odd[0] = 3
				keys = append(keys, key, odd, key) // and the same one twice
			}
		}
	}
	return keys
}

func TestEdgeKeysAndPointsAgreeWithTheLibrary(t *testing.T) {
	tweaks := extremePoints()
	keys := []*scalar{oneHalf, powerOfTwo(128), powerOfTwo(132), powerOfTwo(255)}
	for small := uint32(1); small <= 32; small++ {
		keys = append(keys, new(scalar).SetInt(small), new(scalar).SetInt(small).Mul(lambda))
	}
	for a := uint32(2); a < 32; a += 4 { // a key that is twice its own last term ends in a doubling
		for b := uint32(2); b < 32; b += 4 {
			multiple := new(scalar).SetInt(b).Mul(lambda)
			keys = append(keys, new(scalar).SetInt(a).Add(multiple), new(scalar).SetInt(a).Negate().Add(multiple))
		}
	}
	fellBack := 0
	for _, key := range keys {
		for _, signed := range []*scalar{key, new(scalar).NegateVal(key)} {
			fellBack += expectAgreement(t, newWallet(t, new(signed.Bytes()), tweaks[0]), tweaks[:16])
		}
	}
	if fellBack == 0 {
		t.Error("no key met a sum that the formulas do not cover")
	}
	expectAgreement(t, newWallet(t, randomScalar(rand.NewChaCha8([32]byte{})), tweaks[0]), tweaks)
}

// A client chooses its spend key, and so can make one row's last sum a doubling, or infinity.
func TestOneBadSumDoesNotSpoilItsBatch(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	scanKey := randomScalar(random)
	tweaks := randomKeys(random, 40)
	tweak, _ := secp.Parse(&tweaks[17])
	secret, _ := tweak.TimesSecret(scanKey)
	hash := scalarOf(new(firstOutputHash(&secret)))
	twiceBias := scalarOf(&tableBias).Add(scalarOf(&tableBias))
	for _, spend := range []*scalar{new(scalar).NegateVal(hash), twiceBias.Negate().Add(hash)} {
		key, _ := secp.TimesG(new(spend.Bytes()))
		if expectAgreement(t, newWallet(t, scanKey, key.Compressed()), tweaks) != len(Paths())-1 {
			t.Error("the sum was not noticed")
		}
	}
}

func TestWhatIsNotOnTheCurveIsRefused(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	w := newWallet(t, randomScalar(random), randomKeys(random, 1)[0])
	withX := func(prefix byte, x string) PublicKey { return PublicKey(append([]byte{prefix}, fromHex(x)[:]...)) }
	const pPlusOne = "fffffffffffffffffffffffffffffffffffffffffffffffffffffffefffffc30"
	for _, bad := range []PublicKey{withX(2, "05"), withX(4, "01"), withX(2, pPlusOne), {}} {
		for _, path := range Paths() {
			_, err := w.Outputs(path, append(randomKeys(random, 20), bad))
			if !errors.Is(err, ErrTweak) {
				t.Errorf("%s took %x: %v", path.Name, bad, err)
			}
		}
		if _, err := NewWallet(fromHex("01"), &bad, nil); !errors.Is(err, ErrSpendKey) {
			t.Errorf("%x passed for a spend key", bad)
		}
	}
	const order = "fffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141"
	for _, bad := range []string{"00", order} {
		if _, err := NewWallet(fromHex(bad), &randomKeys(random, 1)[0], nil); !errors.Is(err, ErrScanKey) {
			t.Errorf("%s passed for a scan key", bad)
		}
	}
}

func BenchmarkPaths(b *testing.B) {
	random := rand.NewChaCha8([32]byte{})
	w := newWallet(b, randomScalar(random), randomKeys(random, 1)[0])
	tweaks := randomKeys(random, BatchSize)
	baseTable()
	for _, path := range Paths() {
		b.Run(path.Name, func(b *testing.B) {
			for b.Loop() {
				_, _ = w.Outputs(path, tweaks)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*BatchSize), "µs/row")
		})
	}
}
