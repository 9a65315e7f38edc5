package query

import (
	"electrod/internal/chain"
	"electrod/internal/size"
)

// These estimate what a step takes at its peak, to be reserved before the step.

// locationCost covers a prefetched transaction's entries in lists and maps.
const locationCost size.Bytes = 400

// fetchCost covers the node's hexadecimal and the bytes that it stands for.
func fetchCost(length int) size.Bytes { return 3 * size.Bytes(length) }

// BroadcastCost covers a transaction of so many bytes: parsed, and then in hexadecimal and JSON for the node.
func BroadcastCost(length int) size.Bytes { return 6 * size.Bytes(length) }

// Footprint is the memory of a parsed transaction.
func Footprint(tx *chain.Tx) size.Bytes {
	const perInputOrOutput = 40
	return size.Bytes(len(tx.Raw) + perInputOrOutput*(len(tx.Inputs)+len(tx.Outputs)))
}

// decodeCost covers the node's description of a transaction three times: twice as it is read, and once parsed.
func decodeCost(tx *chain.Tx) size.Bytes {
	const (
		perWitnessByte   = 2 // in hexadecimal
		perOtherByte     = 6 // scripts are also spelt out, and given as descriptors
		perInputOrOutput = 120
	)
	witness := len(tx.Raw) - tx.BaseSize
	text := perWitnessByte*witness + perOtherByte*tx.BaseSize + perInputOrOutput*(len(tx.Inputs)+len(tx.Outputs))
	return 3 * size.Bytes(text)
}
