package store

import (
	"errors"
	"sync"
	"testing"

	"electrod/internal/chain"
	"electrod/internal/shortid"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rigtest"
)

func TestCoinsAnswersInTheOrderAsked(t *testing.T) {
	blocks := rigtest.Chain(chaingen.Shape{Seed: 1, Txs: 500, TxsPerBlock: 100})
	s := newStore(t, t.TempDir(), blocks, 1)
	defer s.Close()
	var ids []shortid.CoinID
	unspent := map[shortid.CoinID]chain.Amount{}
	for _, block := range blocks[1:] {
		for _, tx := range block.Transactions {
			for _, in := range tx.TxIn {
				spent := in.PreviousOutPoint
				out := chain.OutPoint{TxID: chain.TxID(spent.Hash), Index: chain.OutIndex(spent.Index)}
				delete(unspent, s.Key().Coin(out))
			}
			for i, output := range tx.TxOut {
				id := s.Key().Coin(chain.OutPoint{TxID: chain.TxID(tx.TxHash()), Index: chain.OutIndex(i)})
				ids = append(ids, id)
				if output.PkScript[0] != opReturn {
					unspent[id] = chain.Amount(output.Value)
				}
			}
		}
	}
	for _, count := range []int{0, 1, 9, len(ids)} {
		coins, err := s.current.Coins(ids[:count])
		check(t, err)
		for i, id := range ids[:count] {
			value, ok := unspent[id]
			if ok != (coins[i] != nil) || (ok && coins[i].Value != value) {
				t.Fatalf("coin %d of %d is %+v; unspent %v, value %d", i, count, coins[i], ok, value)
			}
		}
	}
}

// The first reads wait for each other, so this ends only if they run in parallel.
func TestReadsRunSideBySideAndStopAtAnError(t *testing.T) {
	s, err := Open(t.TempDir(), genesis(t), testOptions)
	check(t, err)
	defer s.Close()
	const atOnce = mostReadWorkers + 1
	errRead := errors.New("a read failed")
	for range 2 { // the workers are given back
		var arrived sync.WaitGroup
		arrived.Add(atOnce)
		err = s.readParallel(0, 1000, func(i int) error {
			if i >= atOnce {
				t.Errorf("read %d ran beyond the bound, or after the error", i)
				return nil
			}
			arrived.Done()
			arrived.Wait()
			return errRead
		})
		if !errors.Is(err, errRead) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAPanicInAVisitorGivesItsIteratorBack(t *testing.T) {
	s, err := Open(t.TempDir(), genesis(t), testOptions)
	check(t, err)
	defer s.Close()
	r := s.newReader()
	defer r.release()
	defer func() {
		panicked := recover() != nil
		if idle := r.idle[iteratorKind{headersFamily, r.inOrder}]; !panicked || len(idle) != 1 {
			t.Errorf("panicked: %v; %d iterators are left to close", panicked, len(idle))
		}
	}()
	_ = r.scan(headersFamily, r.inOrder, nil, func(_, _ []byte) (bool, error) { panic("in the visitor") })
}
