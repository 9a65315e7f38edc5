package mempool

import (
	"maps"
	"slices"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store"
)

// Coins is the confirmed state that the mempool builds on.
type Coins interface {
	// Coins reads in parallel. An absent coin is nil.
	Coins([]shortid.CoinID) ([]*store.Coin, error)
}

// coinReader reads each coin once for a batch.
type coinReader struct {
	index Coins
	known map[shortid.CoinID]*store.Coin // nil for one that is absent
}

// load makes the coins known. It overwrites ids.
func (r coinReader) load(ids []shortid.CoinID) error {
	ids = slices.DeleteFunc(ids, func(id shortid.CoinID) bool {
		_, known := r.known[id]
		return known
	})
	if len(ids) == 0 {
		return nil
	}
	coins, err := r.index.Coins(ids)
	for i, coin := range coins {
		r.known[ids[i]] = coin
	}
	return err
}

// orphan is a transaction with inputs that are neither coins nor outputs in the pool.
type orphan struct {
	raw     *chain.Tx
	lacking int // parents
}

// admitBatch reads all that the batch spends at once, and then adds its transactions.
// After an error, those that it did not add are fetched again.
func (m *Mirror) admitBatch(batch []*chain.Tx, index Coins) error {
	coins := coinReader{index, map[shortid.CoinID]*store.Coin{}}
	err := coins.load(m.confirmedInputs(batch))
	for err == nil && len(batch) > 0 {
		err = m.admit(batch[0], coins)
		batch = batch[1:]
	}
	m.refetch(batch)
	return err
}

func (m *Mirror) refetch(txs []*chain.Tx) {
	for _, tx := range slices.Backward(txs) {
		m.forget(tx.ID)
		m.Announced(tx.ID)
	}
}

// confirmedInputs lists the coins that txs spend, but for those that the mempool will probably supply.
func (m *Mirror) confirmedInputs(txs []*chain.Tx) (ids []shortid.CoinID) {
	for _, tx := range txs {
		for _, in := range tx.Inputs {
			if !m.wants(in.TxID) && m.pool.Tx(in.TxID) == nil {
				ids = append(ids, m.pool.key.Coin(in))
			}
		}
	}
	return ids
}

// admit adds a transaction, and then the orphans that waited for it.
func (m *Mirror) admit(first *chain.Tx, coins coinReader) error {
	queue := []*chain.Tx{first}
	for i := 0; i < len(queue); i++ {
		raw := queue[i]
		m.forget(raw.ID)
		if m.pool.Tx(raw.ID) != nil {
			continue
		}
		tx, missing, err := m.resolve(raw, coins)
		if tx != nil {
			err = m.db.Put(raw.ID, raw.Raw, tx.prevouts()...)
		}
		if err != nil {
			m.refetch(queue[i:])
			return err
		}
		if tx == nil {
			m.addOrphan(raw, missing)
			continue
		}
		delete(m.departed, raw.ID)
		// What was just fetched is newer than anything that it evicts. An orphan may not be.
		evicted := m.pool.add(tx)
		m.depart(evicted...)
		m.unsure = m.unsure || (len(evicted) > 0 && raw != first)
		queue = append(queue, m.completedBy(raw.ID)...)
	}
	return nil
}

// resolve finds what raw spends. If it cannot, it names every parent that is missing.
func (m *Mirror) resolve(raw *chain.Tx, coins coinReader) (tx *Tx, missing []chain.TxID, err error) {
	tx = newTx(raw, m.pool.key)
	var confirmed []shortid.CoinID
	for i, in := range raw.Inputs {
		spent, found := m.pool.output(in)
		if !found {
			spent = coinRef{id: m.pool.key.Coin(in)} // the rest follows
			confirmed = append(confirmed, spent.id)
		}
		tx.spent()[i] = spent
	}
	if err := coins.load(confirmed); err != nil {
		return nil, nil, err
	}
	lacking := map[chain.TxID]bool{}
	for i, spent := range tx.spent() {
		coin := coins.known[spent.id]
		switch {
		case spent.unconfirmed:
			tx.setInput(i, spent)
		case coin != nil:
			tx.setInput(i, coinRef{id: spent.id, script: coin.Script, value: coin.Value})
		default:
			lacking[raw.Inputs[i].TxID] = true
		}
	}
	if len(lacking) > 0 {
		return nil, slices.Collect(maps.Keys(lacking)), nil
	}
	return tx, nil, nil
}

// addOrphan has raw wait for all of its missing parents, so that it is not tried again for each.
func (m *Mirror) addOrphan(raw *chain.Tx, missing []chain.TxID) {
	child := &orphan{raw: raw, lacking: len(missing)}
	m.orphans[raw.ID] = child
	for _, parent := range missing {
		m.waiting[parent] = append(m.waiting[parent], child)
	}
}

// completedBy notes that a transaction has come, and lists the orphans that lacked no other.
func (m *Mirror) completedBy(parent chain.TxID) (children []*chain.Tx) {
	for _, child := range m.waiting[parent] {
		child.lacking--
		if child.lacking == 0 && m.orphans[child.raw.ID] == child {
			children = append(children, child.raw)
		}
	}
	delete(m.waiting, parent)
	return children
}
