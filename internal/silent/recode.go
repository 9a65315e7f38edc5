package silent

import (
	"encoding/binary"
	"encoding/hex"
	"math/bits"

	"github.com/btcsuite/btcd/btcec/v2"
)

// scalar is a number modulo the group's order. Its arithmetic takes constant time.
type scalar = btcec.ModNScalar

func fromHex(text string) *[32]byte {
	var number [32]byte
	_, _ = hex.Decode(number[32-len(text)/2:], []byte(text)) // only constants come here
	return &number
}

func scalarOf(number *[32]byte) *scalar {
	s := new(scalar)
	s.SetBytes(number)
	return s
}

func powerOfTwo(exponent int) *scalar {
	power := new(scalar).SetInt(1)
	for range exponent {
		power.Add(power)
	}
	return power
}

// Multiplying a point by lambda costs one multiplication of its x (Gallant, Lambert and Vanstone, 2001). The others
// come from a short basis of the pairs (a, b) for which a + b·lambda is zero.
var (
	lambda    = scalarOf(fromHex("5363ad4cc05c30e0a5261c028812645a122e22ea20816678df02967c1b23bd72"))
	minusB1   = scalarOf(fromHex("e4437ed6010e88286f547fa90abfe4c3"))
	minusB2   = scalarOf(fromHex("3086d221a7d46bcde86c90e49284eb15")).Negate()
	b2OverN   = fromHex("3086d221a7d46bcde86c90e49284eb153daa8a1471e8ca7fe893209a45dbb031") // times 2^384
	b1OverN   = fromHex("e4437ed6010e88286f547fa90abfe4c4221208ac9df506c61571b4ae8ac47f71") // times -2^384
	oneHalf   = new(scalar).SetInt(2).InverseNonConst()
	minusOne  = new(scalar).SetInt(1).Negate()
	halfLimit = powerOfTwo(128)
)

// roundedTop is a·b / 2^384, to the nearest integer.
func roundedTop(a, b *[32]byte) *scalar {
	word := func(number *[32]byte, i int) uint64 { return binary.BigEndian.Uint64(number[24-8*i:]) }
	var product [8]uint64
	for i := range 4 {
		for j := range 4 {
			high, low := bits.Mul64(word(a, i), word(b, j))
			low, first := bits.Add64(low, product[i+4], 0) // that word holds the carry until the row ends
			low, second := bits.Add64(low, product[i+j], 0)
			product[i+j] = low
			product[i+4] = high + first + second
		}
	}
	low, carry := bits.Add64(product[6], product[5]>>63, 0)
	var top [32]byte
	binary.BigEndian.PutUint64(top[16:], product[7]+carry)
	binary.BigEndian.PutUint64(top[24:], low)
	return scalarOf(&top)
}

// split gives two halves, each within ±2^128, such that s is the first plus lambda times the second.
func split(s *scalar) [2]*scalar {
	number := s.Bytes()
	second := roundedTop(&number, b2OverN).Mul(minusB1)
	second.Add(roundedTop(&number, b1OverN).Mul(minusB2))
	first := new(scalar).Mul2(second, lambda).Negate().Add(s)
	return [2]*scalar{first, second}
}

// recode writes a key as two halves of digits, lowest first, each of which stands for the odd number 2·digit - 15.
// None stands for zero, so every key takes the same additions.
//
// The digits of a number v stand for 2v + 1 - 2^132. Each v is a half plus 2^128, which makes it positive.
func recode(key *[32]byte) (digits [2][keyDigits]byte) {
	bias := powerOfTwo(129).Negate().Add(powerOfTwo(4 * keyDigits)).Add(minusOne)
	bias.Add(new(scalar).Mul2(bias, lambda))
	s := scalarOf(key).Add(bias).Mul(oneHalf)
	defer s.Zero()
	for i, half := range split(s) {
		v := half.Add(halfLimit).Bytes()
		for d := range keyDigits {
			digits[i][d] = byte(bitsAt(&v, 4*d, 4))
		}
		half.Zero()
	}
	return digits
}

// bitsAt reads count bits of a number, from the one that is worth 2^first.
func bitsAt(number *[32]byte, first, count int) uint64 {
	var padded [8 + 32]byte
	copy(padded[8:], number[:])
	word := binary.BigEndian.Uint64(padded[32-first/8:])
	return word >> (first % 8) & (1<<count - 1)
}
