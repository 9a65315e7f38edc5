package e2e_test

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/btcsuite/btcd/wire/v2"
	"github.com/tidwall/gjson"

	"electrod/internal/chain"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// asker compares a sample of one client's answers with the facts.
type asker struct {
	walk   *walk
	client *rig.Client
	ip     string
	facts  *facts
}

func (a asker) askEverything() {
	for range 3 {
		tx := a.anyTx()
		a.askElectrumAboutTx(tx)
		a.askEsploraAboutTx(tx)
	}
	a.askAboutScript(chaingen.Owner(a.walk.Rand.IntN(len(a.walk.Scripts))))
	a.askAboutBlock(1 + a.walk.Rand.IntN(a.facts.Height()))
	a.askAboutMempool()
}

func (a asker) anyTx() *wire.MsgTx {
	txs := a.facts.txs
	youngest := min(len(txs), 4<<a.walk.Rand.IntN(7))
	return txs[len(txs)-1-a.walk.Rand.IntN(youngest)]
}

// mayLackOldTxs is false for the owner, all of whose transactions must have been saved.
func (a asker) mayLackOldTxs() bool { return a.ip != ownersIP && a.mayLackOldBlocks() }

func (a asker) mayLackOldBlocks() bool {
	return a.walk.prunedThrough > 0 && (!a.walk.fallback || a.walk.fallbackPruned)
}

// accept fails the test unless a refusal is the documented one for what is pruned.
func (a asker) accept(question, refusal string, mayBePruned bool) {
	a.walk.t.Helper()
	if !mayBePruned || !strings.Contains(refusal, "has pruned") {
		a.walk.t.Errorf("%s asked %s: %s", a.ip, question, refusal)
	}
}

func (a asker) call(method string, params ...any) (_ gjson.Result, answered bool) {
	a.walk.t.Helper()
	var result json.RawMessage
	err := a.client.Call(&result, method, params...)
	if err != nil {
		a.accept(fmt.Sprint(method, params), err.Error(), a.mayLackOldTxs())
	}
	return gjson.ParseBytes(result), err == nil
}

func (a asker) request(method, path, upload string) (body string, answered bool) {
	a.walk.t.Helper()
	reply := a.walk.server.requestFrom(a.ip, method, "/api"+path, upload)
	body, answered = strings.CutPrefix(reply, "200 ")
	if !answered {
		a.accept(path, reply, a.mayLackOldTxs() || (strings.HasPrefix(path, "/block/") && a.mayLackOldBlocks()))
	}
	return body, answered
}

func (a asker) same(question string, got, want any) {
	a.walk.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		a.walk.t.Errorf("%s asked %s:\n got %v\nwant %v", a.ip, question, got, want)
	}
}

// expectCall compares the part of a result that a gjson path picks.
func (a asker) expectCall(part string, want any, method string, params ...any) {
	a.walk.t.Helper()
	if got, answered := a.call(method, params...); answered {
		a.same(fmt.Sprint(method, params, part), got.Get(part), want)
	}
}

// expectGet takes the whole body if part is empty.
func (a asker) expectGet(part string, want any, path string) {
	a.walk.t.Helper()
	body, answered := a.request(http.MethodGet, path, "")
	if part != "" {
		body = gjson.Get(body, part).String()
	}
	if answered {
		a.same(path+" "+part, body, want)
	}
}

func asJSON(value any) string {
	text, _ := json.Marshal(value) // plain data
	return string(text)
}

const whole = "@this"

func (a asker) askElectrumAboutTx(tx *wire.MsgTx) {
	id := tx.TxID()
	at := a.facts.places[id]
	if a.mayLackOldTxs() && at.height > 0 && at.height <= a.walk.forgottenThrough {
		expectPruned(a.walk.t, a.client, tx) // or the stranger would learn that it is the owner's
	}
	a.expectCall(whole, hexOfWire(tx), "blockchain.transaction.get", id)
	a.expectCall(whole, at.height, "blockchain.transaction.get_height", id)
	if at.height > 0 {
		a.expectCall(whole, id, "blockchain.transaction.id_from_pos", at.height, at.pos)
		a.expectCall("block_hash", a.facts.Blocks[at.height].BlockHash(), "blockchain.transaction.get_confirmed_blockhash",
			id)
		proof, _ := a.call("blockchain.transaction.get_merkle", id, at.height)
		a.expectProof(tx, proof)
	}

	index := a.walk.Rand.IntN(len(tx.TxOut) + 1)
	point := wire.OutPoint{Hash: tx.TxHash(), Index: uint32(index)}
	hint := tx.TxOut[a.walk.Rand.IntN(len(tx.TxOut))].PkScript // which may be another output's
	status := cmp.Or(a.facts.outpoints[point], "{}")
	a.expectCall(whole, status, "blockchain.outpoint.get_status", id, index, hex.EncodeToString(hint))
	value := ""
	if coin := a.facts.Coins[point]; coin.TxOut != nil {
		value = fmt.Sprint(coin.Value)
	}
	a.expectCall("value", value, "blockchain.utxo.get_info", id, index)
}

func (a asker) expectProof(tx *wire.MsgTx, proof gjson.Result) {
	var branch []string
	for _, hash := range proof.Get("merkle").Array() {
		branch = append(branch, hash.Str)
	}
	height := a.facts.places[tx.TxID()].height
	root := rigtest.Climb(a.walk.t, tx.TxHash(), int(proof.Get("pos").Int()), branch)
	a.same("for the proof of "+tx.TxID(), root, a.facts.Blocks[height].Header.MerkleRoot)
	a.same("for the proof's height", proof.Get("block_height"), height)
}

func (a asker) askEsploraAboutTx(tx *wire.MsgTx) {
	path := "/tx/" + tx.TxID()
	height := a.facts.places[tx.TxID()].height
	a.expectGet("", hexOfWire(tx), path+"/hex")
	a.expectGet("fee", a.facts.fee(tx), path)
	a.expectGet("confirmed", height > 0, path+"/status")
	if height > 0 {
		proof, _ := a.request(http.MethodGet, path+"/merkle-proof", "")
		a.expectProof(tx, gjson.Parse(proof))
	}
	spenders := []string{}
	for i := range tx.TxOut {
		spender := a.facts.spenders[wire.OutPoint{Hash: tx.TxHash(), Index: uint32(i)}]
		a.expectGet("txid", spender, fmt.Sprint(path, "/outspend/", i))
		if spender != "" {
			spenders = append(spenders, spender)
		}
	}
	a.expectGet("#.txid", asJSON(spenders), path+"/outspends")
}

func (a asker) askAboutScript(owner chaingen.Owner) {
	answers := a.facts.Answers(scriptOf(owner))
	address := chain.Regtest.Address(owner.Script())
	amounts, received := a.facts.amounts(owner.Script())
	confirmed := slices.DeleteFunc(slices.Clone(answers.History), func(e model.HistoryItem) bool { return e.Height <= 0 })
	if len(confirmed) > 0 {
		a.expectCall("tx_hash", confirmed[0].TxHash, "blockchain.address.get_first_use", address)
		a.expectGet("0.txid", confirmed[len(confirmed)-1].TxHash, "/address/"+address+"/txs/chain")
	}
	a.expectCall(whole, asJSON(append([]model.HistoryItem{}, answers.History[len(confirmed):]...)),
		"blockchain.address.get_mempool", address)
	totals := asJSON([]int64{int64(len(confirmed)), received, received - answers.Balance.Confirmed})
	a.expectGet("chain_stats.[tx_count,funded_txo_sum,spent_txo_sum]", totals, "/address/"+address)
	a.expectGet("#", len(answers.Unspent), "/address/"+address+"/utxo")

	body, _ := a.request(http.MethodPost, "/lookup", address)
	report := gjson.Parse(body)
	a.same("for the balance of "+address, report.Get("balance"), asJSON(answers.Balance))
	a.same("for the history of "+address, report.Get("history.#"), len(answers.History))
	var balance int64
	for _, entry := range report.Get("history").Array() {
		txid := entry.Get("txid").Str
		balance += amounts[txid]
		for part, want := range map[string]int64{"amount": amounts[txid], "balance": balance} {
			if entry.Get(part).Type != gjson.Null || !a.mayLackOldTxs() {
				a.same("for the "+part+" at "+txid, entry.Get(part), want)
			}
		}
	}
}

func (a asker) askAboutBlock(height int) {
	block := a.facts.Blocks[height]
	var txids []string
	for _, tx := range block.Transactions {
		txids = append(txids, tx.TxID())
	}
	path := "/block/" + block.BlockHash().String()
	a.expectCall(whole, hexOfWire(&block.Header), "blockchain.block.header", height)
	a.expectCall("height", height, "blockchain.header.get", block.BlockHash().String())
	a.expectGet("", block.BlockHash(), fmt.Sprint("/block-height/", height))
	a.expectGet("", a.facts.Tip().BlockHash(), "/blocks/tip/hash")
	a.expectGet("", hexOfWire(&block.Header), path+"/header")
	a.expectGet(whole, asJSON(txids), path+"/txids")
	a.expectGet("size", block.SerializeSize(), path)
}

// askAboutMempool expects the newest first, and so each child before its parents.
func (a asker) askAboutMempool() {
	a.expectGet("count", len(a.facts.Mempool), "/mempool")
	body, _ := a.request(http.MethodGet, "/mempool/txids", "")
	for _, tx := range a.facts.Mempool {
		own := strings.Index(body, tx.TxID())
		for _, in := range tx.TxIn {
			parent := strings.Index(body, in.PreviousOutPoint.Hash.String())
			if own < 0 || (parent >= 0 && parent < own) {
				a.walk.t.Errorf("%s is missing, or counts as older than its parent: %s", tx.TxID(), body)
			}
		}
	}
}
