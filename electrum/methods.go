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

// runner writes a result to the responder's output, or returns an error.
type runner func(*Responder, *params) error

type method struct {
	run          runner
	needs        need
	reads        reading
	params       []string
	script       scriptForm // of the first, if that names one
	required     int
	ignoresExtra bool
	broadcasts   bool
	purpose      caller.Purpose // that a client shows by calling it
}

var ping = &method{run: (*Responder).ping, params: []string{"pong_len", "data"}, ignoresExtra: true}

// No method is hidden by protocol version: wallets call newer ones on 1.4, and older ones on 1.7.
var methods = withScriptMethods(map[string]*method{
	"server.version": {
		run:    (*Responder).version,
		params: []string{"client_name", "protocol_version"}, ignoresExtra: true,
	},
	"server.ping":     ping,
	"server.features": {run: (*Responder).features},
	"server.banner": { // StartOS takes a banner to mean "synced"
		run: (*Responder).banner, needs: needsIndex,
	},
	"server.donation_address": {run: constant(`""`)},
	"server.peers.subscribe":  {run: (*Responder).listPeers},
	"server.add_peer": {
		run:    (*Responder).addPeer,
		params: []string{"features"}, required: 1,
	},

	"blockchain.headers.subscribe": { // some still send protocol 1.2's "raw"
		run: (*Responder).subscribeHeaders, needs: needsHeaders, ignoresExtra: true,
	},
	"blockchain.block.header": {
		run: (*Responder).header, needs: needsHeaders, reads: readsIndex,
		params: []string{"height", "cp_height"}, required: 1,
	},
	"blockchain.block.headers": {
		run: (*Responder).headers, needs: needsHeaders,
		params: []string{"start_height", "count", "cp_height"}, required: 2,
	},

	"blockchain.headers.unsubscribe": {run: (*Responder).unsubscribeHeaders},
	"blockchain.headers.get_tip":     {run: (*Responder).getTip, needs: needsHeaders},
	"blockchain.header.get": {
		run: (*Responder).getHeader, needs: needsIndex,
		params: []string{"block_hash"}, required: 1,
	},

	"blockchain.outpoint.get_status": {
		run: (*Responder).outpointStatus, needs: needsIndex,
		params: []string{"tx_hash", "txout_idx", "spk_hint"}, required: 3,
	},
	"blockchain.outpoint.subscribe": {
		run: (*Responder).subscribeOutpoint, needs: needsIndex,
		params: []string{"tx_hash", "txout_idx", "spk_hint"}, required: 3,
	},
	"blockchain.outpoint.unsubscribe": {
		run:    (*Responder).unsubscribeOutpoint,
		params: []string{"tx_hash", "txout_idx"}, required: 2,
	},
	"blockchain.utxo.get_info": {
		run: (*Responder).utxoInfo, needs: needsIndex,
		params: []string{"tx_hash", "out_n"}, required: 2,
	},

	"blockchain.silentpayments.subscribe": {
		run: (*Responder).subscribeSilent, needs: needsIndex,
		params: []string{"scan_private_key", "spend_public_key", "start", "labels"}, required: 2,
	},
	"blockchain.silentpayments.unsubscribe": {
		run:    (*Responder).unsubscribeSilent,
		params: []string{"scan_private_key", "spend_public_key"}, required: 2,
	},

	"blockchain.transaction.get_confirmed_blockhash": {
		run: (*Responder).confirmedBlockHash, needs: needsIndex, reads: readsIndex,
		params: []string{"tx_hash", "include_header"}, required: 1,
	},
	"blockchain.transaction.get_height": {
		run: (*Responder).getHeight, needs: needsIndex, reads: readsIndex,
		params: []string{"tx_hash"}, required: 1,
	},
	"blockchain.transaction.subscribe": {
		run: (*Responder).subscribeTx, needs: needsIndex,
		params: []string{"tx_hash"}, required: 1,
	},
	"blockchain.transaction.unsubscribe": {
		run:    (*Responder).unsubscribeTx,
		params: []string{"tx_hash"}, required: 1,
	},
	"blockchain.transaction.testmempoolaccept": {
		run: (*Responder).testMempoolAccept, needs: needsIndex,
		params: []string{"raw_txs"}, required: 1,
	},
	"blockchain.transaction.get": {
		run: (*Responder).transaction, needs: needsIndex, reads: readsTx,
		params: []string{"tx_hash", "verbose"}, required: 1,
	},
	"blockchain.transaction.get_merkle": {
		run: (*Responder).merkle, needs: needsIndex, reads: readsIndex,
		params: []string{"tx_hash", "height"}, required: 1,
	},
	"blockchain.transaction.id_from_pos": {
		run: (*Responder).idFromPos, needs: needsIndex, reads: readsIndex,
		params: []string{"height", "tx_pos", "merkle"}, required: 2,
	},
	"blockchain.transaction.broadcast": {
		run: (*Responder).broadcast, needs: needsIndex,
		params: []string{"raw_tx"}, required: 1, broadcasts: true,
	},
	"blockchain.transaction.broadcast_package": {
		run: (*Responder).broadcastPackage, needs: needsIndex,
		params: []string{"raw_txs", "verbose"}, required: 1, broadcasts: true,
	},

	"electrod.lookup": {
		run: (*Responder).lookUp, needs: needsIndex,
		params: []string{"what", "gap"}, required: 1,
	},

	"blockchain.estimatefee": {
		run: (*Responder).estimateFee, needs: needsHeaders,
		params: []string{"number", "mode"}, required: 1,
	},
	"blockchain.relayfee":       {run: (*Responder).relayFee, needs: needsHeaders},
	"mempool.get_info":          {run: (*Responder).mempoolInfo, needs: needsHeaders},
	"mempool.get_fee_histogram": {run: (*Responder).feeHistogram, needs: needsIndex},
	"mempool.recent":            {run: (*Responder).recentTxs, needs: needsIndex},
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
		list := func(name string, run runner) runner {
			if form == byScript {
				return asMember(name, run)
			}
			return run
		}
		add("get_balance", method{run: (*Responder).balance, needs: needsIndex, reads: readsIndex})
		add("get_history", method{
			run: list("history", (*Responder).history), needs: needsIndex, reads: readsIndex,
			params: []string{"from_height", "to_height"}, purpose: caller.Polling,
		})
		add("get_mempool", method{run: list("history", (*Responder).mempoolHistory), needs: needsIndex})
		add("listunspent", method{run: list("utxos", (*Responder).listUnspent), needs: needsIndex, reads: readsIndex})
		add("get_first_use", method{run: (*Responder).firstUse, needs: needsIndex, reads: readsIndex})
		if form == byAddress {
			add("get_scripthash", method{run: (*Responder).scriptHashOf})
			continue
		}
		add("subscribe", method{run: (*Responder).subscribe, needs: needsIndex, reads: readsStatus})
		add("unsubscribe", method{run: (*Responder).unsubscribe, needs: needsHeaders})
	}
	return all
}

// asMember has a method's result be the only member of an object.
func asMember(name string, run runner) runner {
	opening := `{"` + name + `":`
	return func(r *Responder, p *params) error {
		r.out.raw(opening)
		defer r.out.raw("}")
		return run(r, p)
	}
}

func constant(result string) runner {
	return func(r *Responder, _ *params) error {
		r.out.raw(result)
		return nil
	}
}
