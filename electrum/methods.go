package electrum

import "electrod/internal/caller"

// need is what must be in place before a method can be answered.
type need int

const (
	needsNothing need = iota
	needsHeaders      // an open index, however far behind
	needsIndex        // one that has caught up
)

// reading is what of a method's work can be done ahead of its turn, together with that of other calls.
type reading int

const (
	readsNothing reading = iota
	readsIndex           // all of it: the method asks only the index, and changes nothing
	readsStatus          // the status of the script in its first parameter
	readsTx              // fetching the transaction in its first parameter
)

// handler writes a result to the responder's output, or returns an error.
type handler func(*Responder, *params) error

type method struct {
	run          handler
	needs        need
	reads        reading
	params       []string
	script       scriptForm // of the first, if that names one
	required     int
	ignoresExtra bool
	broadcasts   bool
	purpose      caller.Purpose // that a client shows by calling it
}

var ping = &method{run: handlePing, params: []string{"pong_len", "data"}, ignoresExtra: true}

// No method is hidden by protocol version: wallets call newer ones on 1.4, and older ones on 1.7.
var methods = withScriptMethods(map[string]*method{
	"server.version": {
		run:    handleVersion,
		params: []string{"client_name", "protocol_version"}, ignoresExtra: true,
	},
	"server.ping":     ping,
	"server.features": {run: handleFeatures},
	"server.banner": { // StartOS takes a banner to mean "synced"
		run: handleBanner, needs: needsIndex,
	},
	"server.donation_address": {run: constant(`""`)},
	"server.peers.subscribe":  {run: handleListPeers},
	"server.add_peer": {
		run:    handleAddPeer,
		params: []string{"features"}, required: 1,
	},

	"blockchain.headers.subscribe": { // some still send protocol 1.2's "raw"
		run: handleSubscribeHeaders, needs: needsHeaders, ignoresExtra: true,
	},
	"blockchain.block.header": {
		run: handleHeader, needs: needsHeaders, reads: readsIndex,
		params: []string{"height", "cp_height"}, required: 1,
	},
	"blockchain.block.headers": {
		run: handleHeaders, needs: needsHeaders,
		params: []string{"start_height", "count", "cp_height"}, required: 2,
	},

	"blockchain.headers.unsubscribe": {run: handleUnsubscribeHeaders},
	"blockchain.headers.get_tip":     {run: handleGetTip, needs: needsHeaders},
	"blockchain.header.get": {
		run: handleGetHeader, needs: needsIndex,
		params: []string{"block_hash"}, required: 1,
	},

	"blockchain.outpoint.get_status": {
		run: handleOutpointStatus, needs: needsIndex,
		params: []string{"tx_hash", "txout_idx", "spk_hint"}, required: 3,
	},
	"blockchain.outpoint.subscribe": {
		run: handleSubscribeOutpoint, needs: needsIndex,
		params: []string{"tx_hash", "txout_idx", "spk_hint"}, required: 3,
	},
	"blockchain.outpoint.unsubscribe": {
		run:    handleUnsubscribeOutpoint,
		params: []string{"tx_hash", "txout_idx"}, required: 2,
	},
	"blockchain.utxo.get_info": {
		run: handleUtxoInfo, needs: needsIndex,
		params: []string{"tx_hash", "out_n"}, required: 2,
	},

	"blockchain.silentpayments.subscribe": {
		run: handleSubscribeSilent, needs: needsIndex,
		params: []string{"scan_private_key", "spend_public_key", "start", "labels"}, required: 2,
	},
	"blockchain.silentpayments.unsubscribe": {
		run:    handleUnsubscribeSilent,
		params: []string{"scan_private_key", "spend_public_key"}, required: 2,
	},

	"blockchain.transaction.get_confirmed_blockhash": {
		run: handleConfirmedBlockHash, needs: needsIndex, reads: readsIndex,
		params: []string{"tx_hash", "include_header"}, required: 1,
	},
	"blockchain.transaction.get_height": {
		run: handleGetHeight, needs: needsIndex, reads: readsIndex,
		params: []string{"tx_hash"}, required: 1,
	},
	"blockchain.transaction.subscribe": {
		run: handleSubscribeTx, needs: needsIndex,
		params: []string{"tx_hash"}, required: 1,
	},
	"blockchain.transaction.unsubscribe": {
		run:    handleUnsubscribeTx,
		params: []string{"tx_hash"}, required: 1,
	},
	"blockchain.transaction.testmempoolaccept": {
		run: handleTestMempoolAccept, needs: needsIndex,
		params: []string{"raw_txs"}, required: 1,
	},
	"blockchain.transaction.get": {
		run: handleTransaction, needs: needsIndex, reads: readsTx,
		params: []string{"tx_hash", "verbose"}, required: 1,
	},
	"blockchain.transaction.get_merkle": {
		run: handleMerkle, needs: needsIndex, reads: readsIndex,
		params: []string{"tx_hash", "height"}, required: 1,
	},
	"blockchain.transaction.id_from_pos": {
		run: handleIDFromPos, needs: needsIndex, reads: readsIndex,
		params: []string{"height", "tx_pos", "merkle"}, required: 2,
	},
	"blockchain.transaction.broadcast": {
		run: handleBroadcast, needs: needsIndex,
		params: []string{"raw_tx"}, required: 1, broadcasts: true,
	},
	"blockchain.transaction.broadcast_package": {
		run: handleBroadcastPackage, needs: needsIndex,
		params: []string{"raw_txs", "verbose"}, required: 1, broadcasts: true,
	},

	"electrod.lookup": {
		run: handleLookUp, needs: needsIndex,
		params: []string{"what", "gap"}, required: 1,
	},

	"blockchain.estimatefee": {
		run: handleEstimateFee, needs: needsHeaders,
		params: []string{"number", "mode"}, required: 1,
	},
	"blockchain.relayfee":       {run: handleRelayFee, needs: needsHeaders},
	"mempool.get_info":          {run: handleMempoolInfo, needs: needsHeaders},
	"mempool.get_fee_histogram": {run: handleFeeHistogram, needs: needsIndex},
	"mempool.recent":            {run: handleRecentTxs, needs: needsIndex},
})

// withScriptMethods adds the methods that take a script, in each of its forms.
func withScriptMethods(all map[string]*method) map[string]*method {
	for form, noun := range map[scriptForm]string{byHash: "scripthash", byScript: "scriptpubkey", byAddress: "address"} {
		add := func(verb string, m method) {
			m.script = form
			m.params = append([]string{noun}, m.params...)
			m.required = 1
			all["blockchain."+noun+"."+verb] = &m
		}
		list := func(name string, run handler) handler {
			if form == byScript {
				return asMember(name, run)
			}
			return run
		}
		add("get_balance", method{run: handleBalance, needs: needsIndex, reads: readsIndex})
		add("get_history", method{
			run: list("history", handleHistory), needs: needsIndex, reads: readsIndex,
			params: []string{"from_height", "to_height"}, purpose: caller.Polling,
		})
		add("get_mempool", method{run: list("history", handleMempoolHistory), needs: needsIndex})
		add("listunspent", method{run: list("utxos", handleListUnspent), needs: needsIndex, reads: readsIndex})
		add("get_first_use", method{run: handleFirstUse, needs: needsIndex, reads: readsIndex})
		if form == byAddress {
			add("get_scripthash", method{run: handleScriptHashOf})
			continue
		}
		add("subscribe", method{run: handleSubscribe, needs: needsIndex, reads: readsStatus})
		add("unsubscribe", method{run: handleUnsubscribe, needs: needsHeaders})
	}
	return all
}

// asMember has a method's result be the only member of an object.
func asMember(name string, run handler) handler {
	opening := `{"` + name + `":`
	return func(r *Responder, p *params) error {
		r.out.raw(opening)
		defer r.out.raw("}")
		return run(r, p)
	}
}

func constant(result string) handler {
	return func(r *Responder, _ *params) error {
		r.out.raw(result)
		return nil
	}
}
