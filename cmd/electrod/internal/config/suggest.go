package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// foreignKeys maps the keys of electrs, Fulcrum, ElectrumX and bitcoin.conf to the settings that take
// their place, if any do. docs/migrating.md has the same table.
var foreignKeys = map[string][]string{
	// electrs
	"db_dir":               {"data_dir"},
	"daemon_rpc_addr":      {"node.url"},
	"daemon_dir":           {"node.cookie_file"},
	"auth":                 {"node.user", "node.password"},
	"jsonrpc_timeout_secs": {"node.timeout"},
	"electrum_rpc_addr":    {"listen.tcp"},
	"monitoring_addr":      {"listen.http"},
	"server_banner":        {"banner"},
	"db_parallelism":       {"index.background_jobs"},
	"index_lookup_limit":   {"limits.max_reply"},
	"log_filters":          {"log.level"},
	"daemon_p2p_addr":      nil,
	"index_batch_size":     nil,
	"auto_reindex":         nil,
	"wait_duration_secs":   nil,
	"timestamp":            nil,

	// Fulcrum
	"datadir":            {"data_dir"},
	"db_mem":             {"memory"},
	"bitcoind":           {"node.url"},
	"rpccookie":          {"node.cookie_file"},
	"rpcuser":            {"node.user"},
	"rpcpassword":        {"node.password"},
	"bitcoind_timeout":   {"node.timeout"},
	"ssl":                {"listen.tls"},
	"stats":              {"listen.http"},
	"admin":              {"listen.http"},
	"hostname":           {"listen.public"},
	"tor_hostname":       {"listen.public"},
	"cert":               {"tls.cert_file"},
	"key":                {"tls.key_file"},
	"max_reorg":          {"index.undo_blocks"},
	"max_buffer":         {"limits.max_line"},
	"max_history":        {"limits.max_reply"},
	"max_subs_per_ip":    {"limits.max_subscriptions"},
	"max_clients_per_ip": {"limits.max_connections_per_address"},
	"bitcoind_throttle":  {"limits.work_share", "limits.work_burst"},
	"debug":              {"log.level"},
	"quiet":              {"log.level"},
	"peering":            {"discovery.enabled"},
	"announce":           {"discovery.announce"},
	"donation":           nil,
	"fast_sync":          nil,
	"utxo_cache":         nil,
	"worker_threads":     nil,
	"db_max_open_files":  nil,

	"subnets_to_exclude_from_per_ip_limits": {"limits.trusted"},

	// ElectrumX
	"net":              {"network"},
	"db_directory":     {"data_dir"},
	"cache_mb":         {"memory"},
	"daemon_url":       {"node.url"},
	"services":         {"listen.tcp", "listen.tls", "listen.ws", "listen.wss", "listen.http"},
	"report_services":  {"listen.public"},
	"ssl_certfile":     {"tls.cert_file"},
	"ssl_keyfile":      {"tls.key_file"},
	"banner_file":      {"banner"},
	"reorg_limit":      {"index.undo_blocks"},
	"max_recv":         {"limits.max_line"},
	"max_send":         {"limits.max_reply"},
	"max_sessions":     {"limits.max_connections"},
	"session_timeout":  {"limits.idle_timeout"},
	"cost_soft_limit":  {"limits.work_share", "limits.work_burst"},
	"cost_hard_limit":  {"limits.work_share", "limits.work_burst"},
	"coin":             nil,
	"db_engine":        nil,
	"peer_discovery":   {"discovery.enabled"},
	"donation_address": nil,

	// bitcoin.conf
	"rpcauth":        {"node.user", "node.password"},
	"rpcconnect":     {"node.url"},
	"rpcport":        {"node.url"},
	"rpccookiefile":  {"node.cookie_file"},
	"zmqpubsequence": {"node.zmq"},
}

func keyOf(s Setting) string { return s.Key }

// normalize spells a key, a flag and a variable alike.
func normalize(name string) string {
	return strings.NewReplacer(".", "_", "-", "_").Replace(strings.ToLower(name))
}

// leaf is a key without its table.
func leaf(key string) string { return key[strings.LastIndex(key, ".")+1:] }

// Suggest ends a sentence that says that wrong is not a setting. It names what was meant, as spell spells it,
// or returns "" if nothing is near: a guess could put a password in the banner.
func Suggest(wrong string, spell func(Setting) string) string {
	if keys, foreign := foreignKeys[normalize(leaf(wrong))]; foreign {
		if len(keys) == 0 {
			return "; electrod has nothing like it, so leave it out"
		}
		var names []string
		for _, key := range keys {
			names = append(names, spell(Setting{Key: key}))
		}
		return "; electrod has " + strings.Join(names, " and ") + " for that"
	}
	meant, found := nearest(wrong)
	if found {
		return "; did you mean " + spell(meant) + "?"
	}
	return ""
}

// nearest finds a setting that is misspelt, or under the wrong table, or both.
func nearest(wrong string) (meant Setting, found bool) {
	distance := func(a, b string) int { return levenshtein.ComputeDistance(normalize(a), normalize(b)) }
	whole := func(s Setting) int { return distance(wrong, s.Key) }
	typos := func(s Setting) int { return min(whole(s), distance(leaf(wrong), leaf(s.Key))) }
	near := slices.DeleteFunc(new(Config).Settings(), func(s Setting) bool {
		const charactersPerTypo = 3
		return typos(s) > max(1, len(leaf(s.Key))/charactersPerTypo) && !isSwap(leaf(wrong), leaf(s.Key))
	})
	if len(near) == 0 {
		return meant, false
	}
	closer := func(a, b Setting) int { return cmp.Or(typos(a)-typos(b), whole(a)-whole(b)) }
	return slices.MinFunc(near, closer), true
}

// isSwap reports whether a name ends in the letters of a short key in another order, as node_ulr does.
func isSwap(name, key string) bool {
	name = normalize(name)
	last := name[strings.LastIndex(name, "_")+1:]
	sorted := func(word string) []byte { return slices.Sorted(slices.Values([]byte(word))) }
	return slices.Equal(sorted(last), sorted(key))
}
