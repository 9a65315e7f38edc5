package store

import (
	"encoding/binary"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/store/internal/page"
)

// Effect is what a block does to the index, and so also its undo record. A coin
// that the block both makes and spends is in neither list.
type Effect struct {
	Scripts []shortid.ScriptID // whose histories it extends
	Spent   []Coin             // with any that it replaces (BIP 30)
	Created []Coin
}

// coinSource finds a coin as it was before a block, or returns nil.
type coinSource func(chain.OutPoint, shortid.CoinID) (*Coin, error)

// evaluate works out the effect and the history entries of a block whose coinbase has number first.
func evaluate(
	block *chain.Block, first chain.TxNum, key *shortid.Key, before coinSource,
) (*Effect, blockPostings, error) {
	ev := evaluation{key: key, before: before, made: map[shortid.CoinID]Coin{}, history: blockPostings{}}
	for i := range block.Txs {
		tx := &block.Txs[i]
		num := first + chain.TxNum(i)
		for _, in := range tx.Inputs {
			found, err := ev.spend(in, num)
			if err != nil {
				return nil, nil, err
			}
			if !found {
				return nil, nil, damaged("block %s spends a coin that the index does not have", block.Hash)
			}
		}
		if err := ev.fund(tx, num, i == 0); err != nil {
			return nil, nil, err
		}
	}
	for _, coin := range ev.made {
		ev.Created = append(ev.Created, coin)
	}
	for id := range ev.history {
		ev.Scripts = append(ev.Scripts, shortid.ScriptID([]byte(id)))
	}
	return &ev.Effect, ev.history, nil
}

type evaluation struct {
	Effect
	key     *shortid.Key
	before  coinSource
	made    map[shortid.CoinID]Coin
	history blockPostings
}

func (ev *evaluation) spend(out chain.OutPoint, num chain.TxNum) (found bool, err error) {
	id := ev.key.Coin(out)
	coin, young := ev.made[id]
	if young {
		delete(ev.made, id)
	} else {
		old, err := ev.before(out, id)
		if old == nil || err != nil {
			return false, err
		}
		coin = *old
		ev.Spent = append(ev.Spent, coin)
	}
	ev.history.add(coin.Script[:], page.NewEntry(num, uint8(Spends)))
	return true, nil
}

func (ev *evaluation) fund(tx *chain.Tx, num chain.TxNum, coinbase bool) error {
	for i := range tx.Outputs {
		output := &tx.Outputs[i]
		if output.Unspendable() {
			continue
		}
		out := chain.OutPoint{TxID: tx.ID, Index: chain.OutIndex(i)}
		coin := Coin{ev.key.Coin(out), ev.key.Script(chain.HashScript(output.Script)), num, out.Index, output.Value}
		if coinbase {
			replaced, err := ev.before(out, coin.ID)
			if err != nil {
				return err
			}
			if replaced != nil {
				ev.Spent = append(ev.Spent, *replaced)
			}
		}
		ev.made[coin.ID] = coin
		ev.history.add(coin.Script[:], page.NewEntry(num, uint8(Funds)))
	}
	return nil
}

// An undo record is tagged sections, so that another index can add its own.
const (
	scriptsSection = 1
	spentSection   = 2
	createdSection = 3
)

func undoKey(h chain.Height) []byte { return binary.BigEndian.AppendUint32(nil, uint32(h)) }

func (e *Effect) encode() []byte {
	var record, body []byte
	section := func(tag byte) {
		record = append(record, tag)
		record = binary.AppendUvarint(record, uint64(len(body)))
		record = append(record, body...)
		body = body[:0]
	}
	coins := func(tag byte, coins []Coin) {
		for i := range coins {
			body = append(body, coins[i].ID[:]...)
			body = coins[i].appendOutpointRow(body)
		}
		section(tag)
	}
	for _, id := range e.Scripts {
		body = append(body, id[:]...)
	}
	section(scriptsSection)
	coins(spentSection, e.Spent)
	coins(createdSection, e.Created)
	return record
}

func (e *Effect) decode(record []byte) (err error) {
	for len(record) > 0 && err == nil {
		size, n := binary.Uvarint(record[1:])
		if n <= 0 || size > uint64(len(record)-1-n) {
			return damaged("a malformed undo record")
		}
		tag := record[0]
		body := record[1+n:][:size]
		record = record[1+n+len(body):]
		switch tag {
		case scriptsSection:
			for len(body) >= shortid.Size {
				e.Scripts = append(e.Scripts, shortid.ScriptID(body))
				body = body[shortid.Size:]
			}
		case spentSection:
			e.Spent, err = decodeCoins(body)
		case createdSection:
			e.Created, err = decodeCoins(body)
		}
	}
	return err
}

func decodeCoins(body []byte) (coins []Coin, err error) {
	for len(body) > 0 {
		var coin Coin
		idSize := copy(coin.ID[:], body)
		body, err = coin.readOutpointRow(body[idSize:])
		if err != nil {
			return nil, err
		}
		coins = append(coins, coin)
	}
	return coins, nil
}
