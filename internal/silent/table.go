package silent

import (
	"sync"

	"electrod/internal/secp"
)

const hashDigitBits = 12

// baseTable has, for each digit d of a hash, the odd multiples of 2^(12d)·G/2. It takes 3.4 MiB.
//
// A digit stands for 2·digit - 4095, which is never zero. So a hash's entries add up to (hash - tableBias)·G.
var baseTable = sync.OnceValue(func() []storedPoint {
	table := make([]storedPoint, 0, hashDigits*hashEntries)
	for d := range hashDigits {
		weight := powerOfTwo(hashDigitBits * d)
		step, _ := secp.TimesG(new(weight.Bytes())) // none of these is zero
		entry, _ := secp.TimesG(new(weight.Mul(oneHalf).Bytes()))
		for range hashEntries {
			table = append(table, stored(entry))
			entry, _ = secp.Sum(entry, step)
		}
	}
	return table
})

var tableBias = powerOfTwo(hashDigitBits * hashDigits).Add(minusOne).Mul(oneHalf).Bytes()
