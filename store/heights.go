package store

import (
	"encoding/binary"
	"fmt"

	"electrod/internal/chain"
)

// BlockHeights is the optional index behind BlockHeight.
const BlockHeights OptionalIndex = "heights"

var heightsIndex = optionalIndex{
	family:      heightsFamily,
	version:     1,
	usual:       true,
	batchBlocks: 10_000,
	add: func(b batch, id chain.BlockID) {
		b.put(heightsFamily, id.Hash[:], heightRow(id.Height))
	},
	remove: func(b batch, id chain.BlockID) { b.delete(heightsFamily, id.Hash[:]) },
}

func heightRow(h chain.Height) []byte { return binary.BigEndian.AppendUint32(nil, uint32(h)) }

// BlockHeight finds a block by its hash. The error is ErrNotFound for one that is not in the chain.
func (s *Snapshot) BlockHeight(hash chain.BlockHash) (height chain.Height, err error) {
	if !s.coversTip(heightsFamily) {
		return 0, fmt.Errorf("%w: %s", ErrNotIndexed, BlockHeights)
	}
	err = s.get(heightsFamily, hash[:], func(row []byte) error {
		if row == nil {
			return fmt.Errorf("block %s is %w", hash, ErrNotFound)
		}
		if len(row) != 4 {
			return damaged("the height of block %s is malformed", hash)
		}
		height = chain.Height(binary.BigEndian.Uint32(row))
		return nil
	})
	return height, err
}
