package electrum

// need is what must be in place before a method can be answered.
type need int

const (
	needsNothing need = iota
	needsHeaders      // an open index, however far behind
	needsIndex        // one that has caught up
)

// method writes its result to the turn's output, or returns an error.
type method struct {
	run          func(*Turn, *params) error
	needs        need
	params       []string
	required     int
	ignoresExtra bool
}

var scripthashOnly = []string{"scripthash"}

// No method is hidden by protocol version: wallets call newer ones on 1.4, and older ones on 1.6.
var methods = map[string]*method{
	"server.version":          {run: (*Turn).version, params: []string{"client_name", "protocol_version"}, ignoresExtra: true},
	"server.ping":             {run: constant("null"), ignoresExtra: true},
	"server.features":         {run: (*Turn).features},
	"server.banner":           {run: (*Turn).banner, needs: needsIndex}, // StartOS takes a banner to mean "synced"
	"server.donation_address": {run: constant(`""`)},
	"server.peers.subscribe":  {run: constant("[]")},
	"server.add_peer":         {run: constant("false"), params: []string{"features"}, required: 1},

	"blockchain.headers.subscribe": {run: (*Turn).subscribeHeaders, needs: needsHeaders, ignoresExtra: true}, // some still send protocol 1.2's "raw"
	"blockchain.block.header":      {run: (*Turn).header, needs: needsHeaders, params: []string{"height", "cp_height"}, required: 1},
	"blockchain.block.headers":     {run: (*Turn).headers, needs: needsHeaders, params: []string{"start_height", "count", "cp_height"}, required: 2},

	"blockchain.scripthash.get_balance": {run: (*Turn).balance, needs: needsIndex, params: scripthashOnly, required: 1},
	"blockchain.scripthash.get_history": {run: (*Turn).history, needs: needsIndex, params: []string{"scripthash", "from_height", "to_height"}, required: 1},
	"blockchain.scripthash.get_mempool": {run: (*Turn).mempoolHistory, needs: needsIndex, params: scripthashOnly, required: 1},
	"blockchain.scripthash.listunspent": {run: (*Turn).listUnspent, needs: needsIndex, params: scripthashOnly, required: 1},
	"blockchain.scripthash.subscribe":   {run: (*Turn).subscribe, needs: needsIndex, params: scripthashOnly, required: 1},
	"blockchain.scripthash.unsubscribe": {run: (*Turn).unsubscribe, needs: needsHeaders, params: scripthashOnly, required: 1},

	"blockchain.transaction.get":               {run: (*Turn).transaction, needs: needsIndex, params: []string{"tx_hash", "verbose"}, required: 1},
	"blockchain.transaction.get_merkle":        {run: (*Turn).merkle, needs: needsIndex, params: []string{"tx_hash", "height"}, required: 1},
	"blockchain.transaction.id_from_pos":       {run: (*Turn).idFromPos, needs: needsIndex, params: []string{"height", "tx_pos", "merkle"}, required: 2},
	"blockchain.transaction.broadcast":         {run: (*Turn).broadcast, needs: needsIndex, params: []string{"raw_tx"}, required: 1},
	"blockchain.transaction.broadcast_package": {run: (*Turn).broadcastPackage, needs: needsIndex, params: []string{"raw_txs", "verbose"}, required: 1},

	"blockchain.estimatefee":    {run: (*Turn).estimateFee, needs: needsHeaders, params: []string{"number", "mode"}, required: 1},
	"blockchain.relayfee":       {run: (*Turn).relayFee, needs: needsHeaders},
	"mempool.get_info":          {run: (*Turn).mempoolInfo, needs: needsHeaders},
	"mempool.get_fee_histogram": {run: (*Turn).feeHistogram, needs: needsIndex},
}

func constant(result string) func(*Turn, *params) error {
	return func(t *Turn, _ *params) error {
		t.out.raw(result)
		return nil
	}
}
