package descriptor

import "strings"

// checksum is BIP 380's, for a descriptor of its characters alone.
func checksum(descriptor string) string {
	const (
		input  = "0123456789()[],'/*abcdefgh@:$%{}IJKLMNOPQRSTUVWXYZ&+-.;<=>?!^_|~ijklmnopqrstuvwxyzABCDEFGH`#\"\\ "
		output = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
	)
	generator := [...]uint64{0xf5dee51989, 0xa9fdca3312, 0x1bab10e32d, 0x3706b1677a, 0x644d626ffd}
	state := uint64(1)
	feed := func(symbol int) {
		top := state >> 35
		state = state&(1<<35-1)<<5 ^ uint64(symbol)
		for bit, term := range generator {
			state ^= term * (top >> bit & 1)
		}
	}
	groups := 0
	for i := range len(descriptor) {
		position := max(0, strings.IndexByte(input, descriptor[i]))
		feed(position % 32)
		groups = 3*groups + position/32
		if i%3 == 2 || i == len(descriptor)-1 {
			feed(groups)
			groups = 0
		}
	}
	var sum [8]byte
	for range sum {
		feed(0)
	}
	for i := range sum {
		sum[i] = output[(state^1)>>(5*(7-i))&31]
	}
	return string(sum[:])
}
