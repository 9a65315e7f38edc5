package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/btcsuite/btcd/btcutil/v2/hdkeychain"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"github.com/tidwall/gjson"

	"electrod/internal/chain"
	"electrod/internal/descriptor"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
)

const (
	walletAddresses = 3000
	totalledTxs     = 100_000
)

// lookupSuite gives each measure a server that has just started, and that reads the node's block files.
func (b *bench) lookupSuite(ctx context.Context) error {
	t, err := b.newTown(ctx)
	if err != nil {
		return err
	}
	defer t.Kill()
	text, scripts, err := t.payADescriptor(ctx)
	if err != nil {
		return err
	}
	deep, err := t.deepen(ctx, totalledTxs)
	if err != nil {
		return err
	}
	address := rig.FreeAddr()
	api := "http://" + address + "/api"
	totals := func(*server) error {
		url := api + "/address/" + chain.Regtest.Address(deep.Script())
		return expectOverHTTP(http.MethodGet, url, "", "chain_stats.funded_txo_sum", totalledTxs*1000)
	}
	type measure struct {
		name string
		run  func(*server) error
	}
	for _, measures := range slices.Repeat([][]measure{
		{{"A wallet of 3,000 used addresses, over Electrum", func(s *server) error { return loadWallet(s.addr, scripts) }}},
		{{"The same by its descriptor", func(*server) error {
			return expectOverHTTP(http.MethodPost, api+"/lookup", text, "history.@reverse.0.balance", walletAddresses*1000)
		}}},
		{{"Totals of an address with 100,000 transactions", totals}, {"The same again", totals}},
	}, b.rounds) {
		s, err := b.launch(ctx, b.electrodsOnFiles(usualMemory)[0].with("--listen.http", address), t.benchNode)
		if err != nil {
			return err
		}
		s.settle(ctx, time.Minute)
		for i := 0; i < len(measures) && err == nil; i++ {
			start := time.Now()
			err = measures[i].run(s)
			b.results.add(s.name, measures[i].name, "ms", milliseconds(time.Since(start)))
		}
		s.Stop()
		if err != nil {
			return err
		}
	}
	return nil
}

// payADescriptor pays each address of a wallet once. Its script hashes end with a gap of unused ones.
func (t *town) payADescriptor(ctx context.Context) (text string, scripts []string, err error) {
	master, _ := hdkeychain.NewMaster(bytes.Repeat([]byte{1}, 32), &chaincfg.RegressionNetParams) // the seed is valid
	public, _ := master.Neuter()
	text = fmt.Sprintf("wpkh(%s/0/*)", public)
	branches, err := descriptor.Parse(text, chain.Regtest)
	if err != nil {
		return "", nil, err
	}
	coin := t.takeReward()
	var txs []*wire.MsgTx
	for index := range uint32(walletAddresses + 20) {
		script, err := branches[0].Script(index)
		if err != nil {
			return "", nil, err
		}
		scripts = append(scripts, model.ScriptHash(script))
		tx := chaingen.Spend([]chaingen.Coin{coin}, coin.Owner.Pay(coin.Value-1000), wire.NewTxOut(1000, script))
		coin = chaingen.CoinOf(tx, 0, coin.Owner)
		txs = append(txs, tx)
	}
	for group := range slices.Chunk(txs[:walletAddresses], 100) {
		if err := t.Submit(ctx, t.next(group)); err != nil {
			return "", nil, err
		}
	}
	return text, scripts, nil
}

func expectOverHTTP(method, url, body, path string, want int64) error {
	req, err := http.NewRequest(method, url, bytes.NewReader([]byte(body)))
	if err != nil {
		return err
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err == nil && gjson.GetBytes(reply, path).Int() != want {
		err = fmt.Errorf("%s is not %d in %.300s", path, want, reply)
	}
	return err
}
