package store

import (
	"errors"
	"fmt"
	"slices"

	"electrod/internal/chain"
	"electrod/store/internal/page"
)

// TxPosition is a confirmed transaction and its place in the chain.
type TxPosition struct {
	ID     chain.TxID
	Num    chain.TxNum
	Height chain.Height
	Pos    int // in its block
}

// fillTxs takes transactions that have only their numbers, in rising order, and fills in the rest.
// What is not in memory is read in parallel.
func (s *Snapshot) fillTxs(txs []TxPosition) error {
	var unread [][]TxPosition // each of one run
	var place runPlace
	for len(txs) > 0 {
		num := txs[0].Num
		if num >= s.Tip().Next {
			return damaged("a row refers to transaction number %d, beyond the tip", num)
		}
		height := place.height
		if num < s.blocks[height] || num >= s.blocks[height+1] {
			height = s.blocks.height(num)
		}
		place = s.blocks.runIn(height, num)
		count := 0
		for count < len(txs) && place.holds(txs[count].Num) {
			txs[count].Height = height
			txs[count].Pos = int(txs[count].Num - s.blocks[height])
			count++
		}
		if !s.fillFromCache(place, txs[:count]) {
			unread = append(unread, txs[:count])
		}
		txs = txs[count:]
	}
	if unread == nil {
		return nil
	}
	return s.ReadEach(len(unread), func(i int) error { return s.fillFromRun(unread[i]) })
}

func (s *Snapshot) fillFromCache(place runPlace, txs []TxPosition) (filled bool) {
	cache := &s.store.txs
	if r := cache.run(place, s.cacheKey(place.first)); r != nil {
		for i := range txs {
			txs[i].ID = r.txid(txs[i].Num)
		}
		return true
	}
	for i := range txs {
		loc := cache.single(s.cacheKey(txs[i].Num))
		if loc == nil {
			return false
		}
		txs[i].ID = loc.ID
	}
	return true
}

func (s *Snapshot) fillFromRun(txs []TxPosition) error {
	cache := &s.store.txs
	return s.readRun(s.blocks.runIn(txs[0].Height, txs[0].Num), func(r *run) error {
		cache.putRun(r, s.cacheKey(r.first))
		for i := range txs {
			txs[i].ID = r.txid(txs[i].Num)
			cache.putHint(&txs[i].ID, txs[i].Num)
		}
		if len(txs) > mostSinglesOfRun {
			return nil
		}
		for _, tx := range txs {
			loc, err := r.locate(tx.Num)
			if err != nil {
				return err
			}
			cache.putSingle(s.cacheKey(tx.Num), loc)
		}
		return nil
	})
}

func (s *Snapshot) txNumbered(num chain.TxNum) (TxPosition, error) {
	txs := []TxPosition{{Num: num}}
	err := s.fillTxs(txs)
	return txs[0], err
}

// TxAt finds the transaction at a position in a block.
func (s *Snapshot) TxAt(h chain.Height, pos int) (TxPosition, error) {
	if err := s.checkHeight(h); err != nil {
		return TxPosition{}, err
	}
	count := int(s.blocks[h+1] - s.blocks[h])
	if pos < 0 || pos >= count {
		const text = "position %d of block %d is %w: the block has %d transactions"
		return TxPosition{}, fmt.Errorf(text, pos, h, ErrNotFound, count)
	}
	return s.txNumbered(s.blocks[h] + chain.TxNum(pos))
}

// BlockTxIDs lists a block's transactions in order.
func (s *Snapshot) BlockTxIDs(h chain.Height) ([]chain.TxID, error) {
	if err := s.checkHeight(h); err != nil {
		return nil, err
	}
	ids := make([]chain.TxID, s.blocks[h+1]-s.blocks[h])
	// Neighbouring runs come in one read, so one reader takes them.
	const neighbours = 8
	groups := slices.Collect(slices.Chunk(s.blocks.runsOf(h), neighbours))
	err := s.ReadEach(len(groups), func(i int) error {
		for _, place := range groups[i] {
			if err := s.copyTxids(ids[place.first-s.blocks[h]:], place); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return ids, nil
}

func (s *Snapshot) copyTxids(dst []chain.TxID, place runPlace) error {
	r, err := s.cachedRun(place)
	if err != nil {
		return err
	}
	for num := place.first; num < place.end; num++ {
		dst[num-place.first] = r.txid(num)
	}
	return nil
}

// cachedRun reads a run into the cache, unless it is there.
func (s *Snapshot) cachedRun(place runPlace) (cached *run, err error) {
	cached = s.store.txs.run(place, s.cacheKey(place.first))
	if cached != nil {
		return cached, nil
	}
	err = s.readRun(place, func(r *run) error {
		cached = s.store.txs.putRun(r, s.cacheKey(r.first))
		return nil
	})
	return cached, err
}

// Locate says where in its block the node can find a transaction's bytes. It goes by Height and Pos.
func (s *Snapshot) Locate(tx TxPosition) (chain.TxLocation, error) {
	num := s.blocks[tx.Height] + chain.TxNum(tx.Pos)
	if cached := s.store.txs.single(s.cacheKey(num)); cached != nil {
		return *cached, nil
	}
	r, err := s.cachedRun(s.blocks.runIn(tx.Height, num))
	if err != nil {
		return chain.TxLocation{}, err
	}
	return r.locate(num)
}

// FindTx lists the places of a txid in chain order: none, one, or two for the
// early coinbases that were mined twice (BIP 30).
func (s *Snapshot) FindTx(id chain.TxID) (found []TxPosition, err error) {
	if id == s.store.genesisTx {
		return []TxPosition{{ID: id}}, nil
	}
	hint := s.store.txs.hint(&id)
	if hint > 0 && hint < s.Tip().Next {
		tx, err := s.txNumbered(hint)
		if err != nil {
			return nil, err
		}
		if tx.ID == id && tx.Pos > 0 {
			return []TxPosition{tx}, nil
		}
	}
	err = txidPostings.each(s, s.Key().TxWords(&id), numRange{0, s.Tip().Next}, func(e page.Entry) error {
		candidate, err := s.txNumbered(e.Num())
		if err != nil || candidate.ID != id {
			return err
		}
		found = append(found, candidate)
		if candidate.Pos > 0 {
			return errEnough // only a coinbase can have another place
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	return found, nil
}
