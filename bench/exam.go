package main

import "context"

// exam is what every server is put through. No script is in two of its wallets or loads.
type exam struct {
	sample      *sample
	tip         int
	wallets     [][]string // one for each round
	scriptLoads []load
	rawTxs      load
	proofs      load
}

// prepare draws the questions, unless it has already.
func (e *exam) prepare(ctx context.Context, node *chainNode, rounds int) (err error) {
	if e.sample != nil {
		return nil
	}
	s := newSample(node.chain)
	s.txs, err = sampleTxs(ctx, node)
	if err != nil {
		return err
	}
	e.sample = s
	e.tip = int(node.chain.Height)
	for range rounds {
		e.wallets = append(e.wallets, s.usedScripts(3000))
	}
	// On the usual chain these are about a second's work a round for the fastest server.
	tenth := len(s.owners) / 10
	e.scriptLoads = []load{
		newLoad("`get_history`, one at a time", getHistory, 1, quoted(s.usedScripts(tenth))),
		newLoad("`get_history`, batches of 100", getHistory, 100, quoted(s.usedScripts(2*tenth))),
		newLoad("`listunspent`, batches of 100", listUnspent, 100, quoted(s.usedScripts(2*tenth))),
		newLoad("Unused scripts, batches of 100", getHistory, 100, quoted(s.unusedScripts(5*tenth))),
	}
	fifth := len(s.txs) / 5
	e.proofs = newLoad("`get_merkle`", getMerkle, 1, txParams(s.txs[:fifth], true))
	e.rawTxs = newLoad("`transaction.get`", getTx, 1, txParams(s.txs[fifth:], false))
	return nil
}
