package store

import (
	"errors"
	"fmt"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store/internal/page"
)

// ErrNotNext marks a block whose parent is not the tip.
var ErrNotNext = errors.New("the block does not extend the tip")

// Apply appends blocks in one write, and keeps undo records for the last
// undoBlocks of the chain. It returns each block's effect.
func (s *Store) Apply(blocks []*chain.Block, undoBlocks int) (effects []*Effect, err error) {
	err = s.change(unsynced, func(from *Snapshot, b batch, next *contents) error {
		if from.resumeState != nil {
			return errFirstSync
		}
		coins := newCoinOverlay(from)
		if err := coins.prefetch(blocks...); err != nil {
			return err
		}
		for _, block := range blocks {
			effect, err := s.applyBlock(b, next, block, coins)
			if err != nil {
				return err
			}
			effects = append(effects, effect)
		}
		for int(next.Tip.Height-next.UndoFrom) >= undoBlocks {
			b.delete(undoFamily, undoKey(next.UndoFrom))
			next.UndoFrom++
		}
		coins.write(b)
		return nil
	})
	return effects, err
}

// applyBlock writes all of a block's rows but its coins, which it leaves in the overlay.
func (s *Store) applyBlock(b batch, next *contents, block *chain.Block, coins *coinOverlay) (*Effect, error) {
	if block.Header.Prev() != next.Tip.Hash {
		return nil, fmt.Errorf("%w: %s", ErrNotNext, block.Hash)
	}
	height := next.Tip.Height + 1
	first := next.Tip.Next
	effect, history, err := evaluate(block, first, s.Key(), coins.find)
	if err != nil {
		return nil, err
	}
	coins.apply(effect)
	b.putBlock(block, height, first)
	txidPostings.putRecent(b, first, txidsOf(block, first, s.Key()))
	scriptPostings.putRecent(b, first, history)
	next.recent.add(effect.Scripts...)
	b.put(undoFamily, undoKey(height), effect.encode())
	s.optionals().extend(b, next, block.Hash)
	next.extend(block)
	return effect, nil
}

func (c *contents) extend(block *chain.Block) {
	c.Tip = Tip{c.Tip.Height + 1, block.Hash, c.Tip.Next + chain.TxNum(len(block.Txs))}
	c.blocks = append(c.blocks, c.Tip.Next)
}

// putBlock writes a block's header and runs.
func (b batch) putBlock(block *chain.Block, height chain.Height, first chain.TxNum) {
	b.put(headersFamily, headerKey(height), headerRow(&block.Header, first))
	new(runEncoder).encode(block, first, func(key, row []byte) { b.put(txsFamily, key, row) })
}

func txidsOf(block *chain.Block, first chain.TxNum, key *shortid.Key) blockPostings {
	txids := make(blockPostings, len(block.Txs))
	for i := range block.Txs {
		prefix := key.Tx(block.Txs[i].ID)
		txids.add(prefix[:], page.NewEntry(first+chain.TxNum(i), 0))
	}
	return txids
}

// coinOverlay is the coin set part-way through a batch. A coin that is made and
// spent within the batch never reaches the disk.
type coinOverlay struct {
	from       *Snapshot
	made, gone map[shortid.CoinID]*Coin
	fetched    map[shortid.CoinID]*Coin // as they are in from
}

func newCoinOverlay(from *Snapshot) *coinOverlay {
	return &coinOverlay{from: from, made: map[shortid.CoinID]*Coin{}, gone: map[shortid.CoinID]*Coin{}}
}

// prefetch reads together the older coins that blocks spend, which find would read one by one.
func (o *coinOverlay) prefetch(blocks ...*chain.Block) error {
	inBatch := map[chain.TxID]bool{}
	var ids []shortid.CoinID
	for _, block := range blocks {
		for i := range block.Txs {
			tx := &block.Txs[i]
			inBatch[tx.ID] = true
			for _, in := range tx.Inputs {
				if !inBatch[in.TxID] {
					ids = append(ids, o.from.Key().Coin(in))
				}
			}
		}
	}
	coins, err := o.from.Coins(ids)
	if err != nil {
		return err
	}
	o.fetched = make(map[shortid.CoinID]*Coin, len(ids))
	for i, id := range ids {
		o.fetched[id] = coins[i]
	}
	return nil
}

func (o *coinOverlay) find(_ chain.OutPoint, id shortid.CoinID) (*Coin, error) {
	if coin, ok := o.made[id]; ok {
		return coin, nil
	}
	if o.gone[id] != nil {
		return nil, nil
	}
	if coin, ok := o.fetched[id]; ok {
		return coin, nil
	}
	return o.from.Coin(id)
}

func (o *coinOverlay) apply(e *Effect) {
	for i := range e.Spent {
		coin := &e.Spent[i]
		if o.made[coin.ID] != nil {
			delete(o.made, coin.ID)
		} else {
			o.gone[coin.ID] = coin
		}
	}
	for i := range e.Created {
		o.made[e.Created[i].ID] = &e.Created[i]
	}
}

// write deletes first, because a coin that replaces another has its ID.
func (o *coinOverlay) write(b batch) {
	for _, coin := range o.gone {
		b.deleteCoin(coin)
	}
	for _, coin := range o.made {
		b.putCoin(coin)
	}
}
