package electrum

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

// method writes its result to the responder's output, or returns an error.
type method struct {
	run          func(*Responder, *params) error
	needs        need
	reads        reading
	params       []string
	required     int
	ignoresExtra bool
	broadcasts   bool
}

var (
	scripthashOnly = []string{"scripthash"}
	ping           = &method{run: constant("null"), ignoresExtra: true}
)

// No method is hidden by protocol version: wallets call newer ones on 1.4, and older ones on 1.6.
var methods = map[string]*method{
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
	"server.peers.subscribe":  {run: constant("[]")},
	"server.add_peer": {
		run:    constant("false"),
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

	"blockchain.scripthash.get_balance": {
		run: (*Responder).balance, needs: needsIndex, reads: readsIndex,
		params: scripthashOnly, required: 1,
	},
	"blockchain.scripthash.get_history": {
		run: (*Responder).history, needs: needsIndex, reads: readsIndex,
		params: []string{"scripthash", "from_height", "to_height"}, required: 1,
	},
	"blockchain.scripthash.get_mempool": {
		run: (*Responder).mempoolHistory, needs: needsIndex,
		params: scripthashOnly, required: 1,
	},
	"blockchain.scripthash.listunspent": {
		run: (*Responder).listUnspent, needs: needsIndex, reads: readsIndex,
		params: scripthashOnly, required: 1,
	},
	"blockchain.scripthash.subscribe": {
		run: (*Responder).subscribe, needs: needsIndex, reads: readsStatus,
		params: scripthashOnly, required: 1,
	},
	"blockchain.scripthash.unsubscribe": {
		run: (*Responder).unsubscribe, needs: needsHeaders,
		params: scripthashOnly, required: 1,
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

	"blockchain.estimatefee": {
		run: (*Responder).estimateFee, needs: needsHeaders,
		params: []string{"number", "mode"}, required: 1,
	},
	"blockchain.relayfee":       {run: (*Responder).relayFee, needs: needsHeaders},
	"mempool.get_info":          {run: (*Responder).mempoolInfo, needs: needsHeaders},
	"mempool.get_fee_histogram": {run: (*Responder).feeHistogram, needs: needsIndex},
}

func constant(result string) func(*Responder, *params) error {
	return func(r *Responder, _ *params) error {
		r.out.raw(result)
		return nil
	}
}
