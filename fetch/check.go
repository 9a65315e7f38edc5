package fetch

import (
	"fmt"

	"electrod/internal/chain"
)

// blockCheck parses raw, and fails unless it is the block that has the hash.
type blockCheck func(into *chain.Block, raw []byte, hash chain.BlockHash) error

func checkTxIDs(into *chain.Block, raw []byte, hash chain.BlockHash) error {
	if err := into.Parse(raw); err != nil {
		return err
	}
	if into.Hash != hash {
		return fmt.Errorf("its header is that of %s", into.Hash)
	}
	return nil
}

func checkEveryByte(into *chain.Block, raw []byte, hash chain.BlockHash) error {
	if err := checkTxIDs(into, raw, hash); err != nil {
		return err
	}
	return into.CheckWitnesses()
}

// txAt is nil unless raw is the transaction at a location. Another size means the witness of another branch.
func txAt(at chain.TxLocation, raw []byte) *chain.Tx {
	if len(raw) != at.Size {
		return nil
	}
	tx, err := chain.ParseTx(raw)
	if err != nil || tx.ID != at.ID {
		return nil
	}
	return tx
}
