package store

import (
	"encoding/binary"
	"sync"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store/internal/page"
)

// Coin is an unspent output. It has two rows: one that a spend finds in the outpoints
// family, and one that a wallet finds by script in the unspent family.
type Coin struct {
	ID     shortid.CoinID
	Script shortid.ScriptID
	Num    chain.TxNum
	Index  chain.OutIndex
	Value  chain.Amount
}

const scriptRowKeySize = shortid.Size + page.NumSize + 3

// appendScriptRowKey gives the output's index three bytes; a block holds at most 111,111 outputs.
func (c *Coin) appendScriptRowKey(dst []byte) []byte {
	dst = append(dst, c.Script[:]...)
	dst = page.AppendNum(dst, c.Num)
	return append(dst, byte(c.Index>>16), byte(c.Index>>8), byte(c.Index))
}

func (c *Coin) appendScriptRow(dst []byte) []byte { return binary.AppendUvarint(dst, uint64(c.Value)) }

func (c *Coin) appendOutpointRow(dst []byte) []byte {
	dst = append(dst, c.Script[:]...)
	dst = page.AppendNum(dst, c.Num)
	dst = binary.AppendUvarint(dst, uint64(c.Index))
	return c.appendScriptRow(dst)
}

var errMalformedCoin = damaged("a malformed coin")

// readOutpointRow fills in all but the ID, and returns the bytes that follow.
func (c *Coin) readOutpointRow(row []byte) (rest []byte, err error) {
	const fixed = shortid.Size + page.NumSize
	if len(row) <= fixed {
		return nil, errMalformedCoin
	}
	index, indexSize := binary.Uvarint(row[fixed:])
	if indexSize <= 0 {
		return nil, errMalformedCoin
	}
	rest = row[fixed+indexSize:]
	value, valueSize := binary.Uvarint(rest)
	if valueSize <= 0 {
		return nil, errMalformedCoin
	}
	c.Script = shortid.ScriptID(row)
	c.Num = page.Num(row[shortid.Size:])
	c.Index = chain.OutIndex(index)
	c.Value = chain.Amount(value)
	return rest[valueSize:], nil
}

func (c *Coin) readScriptRow(key, row []byte) error {
	value, n := binary.Uvarint(row)
	if n <= 0 || len(key) != scriptRowKeySize {
		return errMalformedCoin
	}
	index := key[shortid.Size+page.NumSize:]
	c.Script = shortid.ScriptID(key)
	c.Num = page.Num(key[shortid.Size:])
	c.Index = chain.OutIndex(index[0])<<16 | chain.OutIndex(index[1])<<8 | chain.OutIndex(index[2])
	c.Value = chain.Amount(value)
	return nil
}

func (b batch) putCoin(c *Coin) {
	b.put(outpointsFamily, c.ID[:], c.appendOutpointRow(nil))
	b.put(unspentFamily, c.appendScriptRowKey(nil), c.appendScriptRow(nil))
}

func (b batch) deleteCoin(c *Coin) {
	b.delete(outpointsFamily, c.ID[:])
	b.delete(unspentFamily, c.appendScriptRowKey(nil))
}

// Coin finds an unspent output. It returns nil if there is none.
func (s *Snapshot) Coin(id shortid.CoinID) (coin *Coin, err error) {
	err = s.get(outpointsFamily, id[:], func(row []byte) error {
		if row == nil {
			return nil
		}
		coin = &Coin{ID: id}
		_, err := coin.readOutpointRow(row)
		return err
	})
	return coin, err
}

// Coins finds many unspent outputs, reading in parallel. An absent one is nil.
func (s *Snapshot) Coins(ids []shortid.CoinID) ([]*Coin, error) {
	coins := make([]*Coin, len(ids))
	err := s.ReadEach(len(ids), func(i int) (err error) {
		coins[i], err = s.Coin(ids[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	return coins, nil
}

// eachCoin visits a script's coins in chain order. Their IDs are not set.
func (s *Snapshot) eachCoin(id shortid.ScriptID, visit func(*Coin) error) error {
	var coin Coin
	return s.scan(unspentFamily, s.oneID, id[:], func(key, row []byte) (bool, error) {
		if err := coin.readScriptRow(key, row); err != nil {
			return false, err
		}
		return true, visit(&coin)
	})
}

// CoinValues visits the values of a script's coins, which costs less than Unspent.
func (s *Snapshot) CoinValues(id shortid.ScriptID, visit func(chain.Amount) error) error {
	return s.eachCoin(id, func(c *Coin) error { return visit(c.Value) })
}

// Unspent is a coin as a wallet knows it.
type Unspent struct {
	chain.OutPoint
	Height chain.Height
	Value  chain.Amount
}

var coinBatches sync.Pool

// Unspent visits a script's coins in chain order.
func (s *Snapshot) Unspent(id shortid.ScriptID, visit func(Unspent) error) error {
	fill := func(b *txBatch[Coin]) error {
		return s.eachCoin(id, func(c *Coin) error { return b.add(c.Num, *c) })
	}
	return withTxBatch(s, &coinBatches, fill, func(tx TxPosition, c Coin) error {
		return visit(Unspent{chain.OutPoint{TxID: tx.ID, Index: c.Index}, tx.Height, c.Value})
	})
}
