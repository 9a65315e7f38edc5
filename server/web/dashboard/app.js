// Everything shown here goes in as text, never as markup: client names and errors come from strangers.
"use strict";

const PHASES = ["connecting to the node", "collecting", "indexing", "catching up", "loading the mempool", "serving"];
const UPGRADING = "upgrading the index"; // listed only while it lasts
const FEE_BANDS = [100, 50, 20, 10, 5, 2, 1, 0];

/** @param {string} id @returns {HTMLElement} */
const $ = (id) => document.getElementById(id);

/** @param {string} tag @param {string} text @param {string} [className] @returns {HTMLElement} */
function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** @param {number} n @returns {string} */
const count = (n) => Math.round(n).toLocaleString("en-US");

/** @param {number} n @returns {string} */
function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${(n / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} seconds @returns {string} */
function duration(seconds) {
  if (seconds < 90) return `${seconds} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** @param {number} satoshis @returns {string} */
const btc = (satoshis) => `${(satoshis / 1e8).toFixed(8)} BTC`;

/** @param {HTMLElement} list @param {[string, string][]} rows @returns {HTMLElement} */
function fill(list, rows) {
  list.replaceChildren(...rows.flatMap(([name, value]) => [element("dt", name), element("dd", value)]));
  return list;
}

/** @param {string} id @param {[string, number, string][]} rows @param {number} [full] */
function bars(id, rows, full = Math.max(1, ...rows.map((row) => row[1]))) {
  const bar = (value) => Object.assign(element("progress", ""), { max: full, value });
  $(id).replaceChildren(...rows.flatMap(([name, value, label]) => [element("span", name), bar(value), element("span", label)]));
}

/** @param {string} label @param {string} tone @param {[string, string][]} alerts */
function showState(label, tone, alerts) {
  Object.assign($("state"), { textContent: label, className: `badge ${tone}` });
  $("alerts").replaceChildren(...alerts.map(([text, kind]) => element("p", text, `alert ${kind}`)));
}

/** @param {object} s The body of GET /status. */
function showHealth(s) {
  const problems = new Set(s.faults);
  if (!s.ready && !s.problem.startsWith(s.sync.phase)) problems.add(s.problem);
  const alerts = [...[...problems].map((text) => [text, "bad"]), ...s.warnings.map((text) => [text, "warn"])];
  if (s.ready) showState("Ready", "good", alerts);
  else if (problems.size > 0) showState(s.node.reachable ? "Not ready" : "Node down", "bad", alerts);
  else showState("Syncing", "warn", alerts);
}

/** @param {object} sync The sync member of GET /status. @returns {string} */
function describeSync({ phase, height, target, percent, rate, unit, seconds_left: left }) {
  if (phase === "serving") return `At block ${count(height)}`;
  if (phase === PHASES[0]) return `Waiting for the node${height > 0 ? `, with the index at block ${count(height)}` : ""}`;
  if (!unit) return `The index is at block ${count(height)}`; // nothing is being counted yet
  const parts = [`Block ${count(height)} of ${count(target)}, ${percent.toFixed(1)}% of this phase`];
  if (rate > 0) parts.push(unit === "B" ? `${bytes(rate)}/s` : `${count(rate)} ${unit}/s`);
  if (left > 0) parts.push(`about ${duration(left)} left`);
  return parts.join(" · ");
}

/** @param {object} sync The sync member of GET /status. */
function showSync(sync) {
  const phases = sync.phase === UPGRADING ? [UPGRADING, ...PHASES.slice(1)] : PHASES;
  const now = phases.indexOf(sync.phase);
  $("phases").replaceChildren(...phases.map((name, i) => element("li", name, i < now ? "done" : i === now ? "now" : "")));
  $("progress").value = sync.percent;
  $("sync").textContent = describeSync(sync);
}

/** @param {object} listen The listen member of GET /status. */
function showConnect({ connect = "", public: names = [], tls = "", tcp = "", certificate_sha256: fingerprint }) {
  if (connect && $("connect").textContent !== connect) Object.assign($("qr"), { src: "connect.png", hidden: false });
  $("connect").textContent = connect || "No Electrum port is open";
  const [, host = "", port = "", kind] = /^(.*):(\d+):([st])$/.exec(connect) ?? [];
  $("sparrow").textContent = `${host} and port ${port}, with Use SSL ${kind === "s" ? "on" : "off"}`;
  const isLoopback = (address) => /^(127\.|localhost|\[::1\])/.test(address);
  const cure = isLoopback(kind === "s" ? tls : tcp) ? "set listen.tls to 0.0.0.0:50002" : "use this machine's name or address";
  $("reach").textContent = isLoopback(host) ? `For wallets on this machine. For others, ${cure}.` : "";
  const others = names.filter((name) => name !== connect);
  $("also").hidden = others.length === 0;
  $("others").textContent = others.join(" ");
  $("certificate").hidden = !fingerprint;
  $("fingerprint").textContent = fingerprint ?? "";
}

/** @param {object} [pruning] The node's pruning member of GET /status. @returns {[string, string][]} */
function pruningRows(pruning) {
  if (!pruning) return [];
  const source = { off: "not fetched", node: "fetched through the node", peers: `fetched from peers (${pruning.peers} now)` };
  const manager = pruning.managed ? ", behind the index" : "";
  return [["Pruned", `below block ${count(pruning.height)}${manager}`], ["Pruned blocks", source[pruning.fetch]]];
}

/** @param {object} choice One of several nodes. @param {number} i @returns {[string, string]} */
function choiceRow(choice, i) {
  const standby = choice.problem ? "cannot be used" : `standing by, at block ${count(choice.height)}`;
  return [`Node ${i + 1}`, `${choice.url}, ${choice.in_use ? "in use" : standby}`];
}

/** @param {object} s The body of GET /status. */
function show(s) {
  $("version").textContent = `${s.version} on ${s.network}`;
  showHealth(s);
  showSync(s.sync);
  if (s.silent_payments) $("sync").append(` · Silent payments at block ${count(s.silent_payments.height)}`);
  showConnect(s.listen);

  $("mempool").textContent = `${count(s.mempool.count)} transactions, ${count(s.mempool.vsize)} vB`;
  bars("fees", FEE_BANDS.map((floor, i) => {
    const size = s.mempool.fee_histogram.filter(([rate]) => rate >= floor && rate < (FEE_BANDS[i - 1] ?? Infinity)).reduce((sum, bin) => sum + bin[1], 0);
    return [`${i ? `${floor}–${FEE_BANDS[i - 1]}` : `${floor}+`} sat/vB`, size, `${count(size)} vB`];
  }));
  fill($("node"), [["Address", s.node.url], ["State", s.node.reachable ? "answering" : "not answering"], ["Blocks over", s.node.block_source], ["Block files", s.node.block_files], ["ZMQ", s.node.zmq], ...pruningRows(s.node.pruning), ...(s.node.choices ?? []).map(choiceRow)]);
  fill($("clients"), [["Connected", count(s.clients.count)], ...Object.entries(s.clients.names).map(([name, n]) => [`${n} ×`, name])]);

  const families = Object.entries(s.disk.families).sort((a, b) => b[1] - a[1]);
  $("disk").textContent = `${bytes(families.reduce((sum, family) => sum + family[1], 0))} used, ${bytes(s.disk.free)} free`;
  bars("families", families.map(([name, size]) => [name, size, bytes(size)]));
  bars("memory", [["In use", s.memory.used, `${bytes(s.memory.used)} of ${bytes(s.memory.limit)}`]], s.memory.limit);
  const { policy, lookups, wasted_reads: wasted, memory } = s.filters;
  fill($("filters"), [["Policy", `${policy}, in ${bytes(memory)}`], ["Lookups", count(lookups)], ["Wasted reads", `${count(wasted)} (${(100 * wasted / Math.max(lookups, 1)).toFixed(2)}%)`]]);
}

/** @param {string} path @returns {Promise<object>} */
async function get(path) {
  const response = await fetch(new URL(path, location.origin + location.pathname));
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function refresh() {
  try {
    show(await get("status"));
  } catch (error) {
    showState("No answer", "bad", [[`electrod does not answer, so what is below is out of date. ${error.message}`, "bad"]]);
  }
  setTimeout(refresh, 2000);
}

/** @param {string} address */
async function search(address) {
  $("address").value = address;
  try {
    const found = await get(`search/${encodeURIComponent(address)}`);
    const at = (height) => (height ? `block ${count(height)}` : "unconfirmed");
    $("result").replaceChildren(
      element("h2", "Balance"),
      fill(element("dl", ""), [["Confirmed", btc(found.confirmed)], ["Unconfirmed", btc(found.unconfirmed)]]),
      element("h2", found.more_coins ? `The oldest ${found.coins.length} coins` : `Coins: ${found.coins.length}`),
      fill(element("dl", ""), found.coins.map((coin) => [btc(coin.value), `${coin.txid}:${coin.vout}, ${at(coin.status.block_height)}`])),
      element("h2", found.more_history ? `The latest ${found.history.length} transactions` : `Transactions: ${found.history.length}`),
      fill(element("dl", ""), found.history.map((tx) => [at(tx.height), tx.txid])),
    );
  } catch (error) {
    $("result").replaceChildren(element("p", error.message, "bad"));
  }
}

$("search").addEventListener("submit", (event) => {
  event.preventDefault();
  search($("address").value.trim());
});
if (location.hash) search(location.hash.slice(1));
refresh();
