package main

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
)

// soakWallet is a plain wallet that checks every answer. It fetches transactions on a second connection, so that
// its index reads go on, and are timed, while the node keeps those waiting.
type soakWallet struct {
	addr    string
	node    *soakNode
	scripts []string

	index    *rig.Client
	reads    latencies
	payments int // that it has seen

	txs                *rig.Client
	fetched, unfetched int

	welcomed, turnedAway int // as a newcomer
}

// Lower owners have longer histories. Those from here on have at most a few hundred entries.
const firstWalletOwner chaingen.Owner = 100

const walletScripts = 200

func openSoakWallet(addr string, node *soakNode) (w *soakWallet, err error) {
	w = &soakWallet{addr: addr, node: node}
	for i := range chaingen.Owner(walletScripts) {
		w.scripts = append(w.scripts, scriptOf(firstWalletOwner+i))
	}
	w.index, err = rig.Dial(addr)
	if err != nil {
		return nil, err
	}
	w.txs, err = rig.Dial(addr)
	if err != nil {
		w.index.Close()
		return nil, err
	}
	_, _, err = w.index.Survey(append(slices.Clone(w.scripts), scriptOf(soakPayee))) // which subscribes
	if err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *soakWallet) close() {
	w.index.Close()
	w.txs.Close()
}

// readIndex makes two reads: a batch of about 20 calls, and one call. Any error is a failure.
func (w *soakWallet) readIndex() error {
	const inBatch = 5 // scripts, each with four calls
	first := rand.IntN(len(w.scripts) - inBatch)
	scripts := w.scripts[first : first+inBatch]
	start := time.Now()
	_, answers, err := w.index.Survey(scripts)
	w.reads.add(start)
	if err != nil {
		return fmt.Errorf("the wallet's batch failed: %w", err)
	}
	if err := rig.Differs(w.node.model, scripts, answers); err != nil {
		return fmt.Errorf("the wallet got a wrong answer: %w", err)
	}
	return w.readPayments()
}

// readPayments allows the server to be behind the node, but never to go back.
func (w *soakWallet) readPayments() error {
	var history []model.HistoryItem
	start := time.Now()
	err := w.index.Call(&history, getHistory, scriptOf(soakPayee))
	w.reads.add(start)
	if err != nil {
		return fmt.Errorf("the wallet's call failed: %w", err)
	}
	paid := w.node.payments()
	if len(history) < w.payments || !slices.Equal(history, paid[:min(len(history), len(paid))]) {
		return fmt.Errorf("the wallet got the payments %v, of %v, after it had seen %d", history, paid, w.payments)
	}
	w.payments = len(history)
	return nil
}

// fetchTx takes an error of the server's for an answer, as the node may be away.
func (w *soakWallet) fetchTx() error {
	blocks := w.node.model.Blocks
	block := blocks[chaingen.Maturity+1+rand.IntN(soakBlocks)]
	tx := block.Transactions[rand.IntN(len(block.Transactions))]
	var raw string
	err := w.txs.Call(&raw, getTx, tx.TxHash().String())
	refusal, refused := errors.AsType[*jsonrpc2.Error](err)
	switch {
	case refused && refusal.Code == jsonrpc2.CodeInternalError:
		w.unfetched++
	case err != nil:
		return fmt.Errorf("the wallet's call for a transaction failed: %w", err)
	case raw != hex.EncodeToString(chaingen.Bytes(tx)):
		return fmt.Errorf("the wallet got wrong bytes for %s", tx.TxHash())
	default:
		w.fetched++
	}
	return nil
}

// visitAsNewcomer subscribes on a new connection. A full server may refuse that, but not answer wrongly.
func (w *soakWallet) visitAsNewcomer() error {
	c, err := rig.Dial(w.addr)
	if err != nil {
		return err
	}
	defer c.Close()
	scripts := w.scripts[:20]
	_, answers, refusal := c.Survey(scripts)
	if refusal == nil {
		w.welcomed++
		return rig.Differs(w.node.model, scripts, answers)
	}
	log.Printf("a new wallet was turned away: %v", refusal)
	w.turnedAway++
	return nil
}

// awaitPayments checks, once all is quiet, that the wallet sees every payment and was told of the last.
func (w *soakWallet) awaitPayments(ctx context.Context, s *server) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	paid := w.node.payments()
	err := s.Await(ctx, func() error {
		var history []model.HistoryItem
		err := w.index.Call(&history, getHistory, scriptOf(soakPayee))
		if err == nil && !slices.Equal(history, paid) {
			return fmt.Errorf("the wallet sees %d of %d payments", len(history), len(paid))
		}
		return err
	})
	if err != nil {
		return err
	}
	told := ""
	for _, notice := range w.index.Heard() {
		if notice.Method == subscribe {
			told = string(notice.Params[1])
		}
	}
	if told != `"`+model.Status(paid)+`"` {
		return fmt.Errorf("the wallet was last told of the status %s, not %s", told, model.Status(paid))
	}
	return nil
}
