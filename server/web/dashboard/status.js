// The cards that show GET /status.

import { bars, feeBars } from "./charts.js";
import { showConnect } from "./connect.js";
import { $, byId, element, table, terms, update } from "./dom.js";
import { bytes, count, counted, duration } from "./text.js";

/** @import { NodeChoice, NodeStatus, Pruning, Status, Sync } from "./types.js" */

const PHASES = ["connecting to the node", "collecting", "indexing", "catching up", "loading the mempool", "serving"];
const UPGRADING = "upgrading the index"; // listed only while it lasts

/** @param {string} label @param {string} tone @param {[string, string][]} alerts Text and tone. */
export function showState(label, tone, alerts) {
  update($("state"), label);
  $("state").className = `badge ${tone}`;
  update($("alerts"), ...alerts.map(([text, kind]) => element("p", { class: `alert ${kind}` }, text)));
}

/** @param {Status} s */
function showHealth(s) {
  const problems = new Set(s.faults);
  if (s.problem && !s.problem.startsWith(s.sync.phase)) problems.add(s.problem);
  /** @type {[string, string][]} */
  const alerts = [];
  for (const text of problems) alerts.push([text, "bad"]);
  for (const text of s.warnings) alerts.push([text, "warn"]);
  if (s.ready) showState("Ready", "good", alerts);
  else if (problems.size > 0) showState(s.node.reachable ? "Not ready" : "Node down", "bad", alerts);
  else showState("Syncing", "warn", alerts);
}

/** @param {Sync} sync @returns {string[]} */
function describeSync({ phase, height, target, percent, rate, unit, seconds_left: left }) {
  if (phase === "serving") return [`At block ${count(height)}`];
  if (phase === PHASES[0]) return [`Waiting for the node${height > 0 ? `, with the index at block ${count(height)}` : ""}`];
  if (!unit) return [`The index is at block ${count(height)}`]; // nothing is being counted yet
  const parts = [`Block ${count(height)} of ${count(target)}, ${percent.toFixed(1)}% of this phase`];
  if (rate > 0) parts.push(unit === "B" ? `${bytes(rate)}/s` : `${count(rate)} ${unit}/s`);
  if (left > 0) parts.push(`about ${duration(left)} left`);
  return parts;
}

/** @param {Status} s */
function showSync({ sync, node, silent_payments: silent }) {
  const phases = sync.phase === UPGRADING ? [UPGRADING, ...PHASES.slice(1)] : PHASES;
  const now = phases.indexOf(sync.phase);
  /** @param {number} i */
  const kind = (i) => (i < now ? "done" : i === now ? "now" : "");
  update($("phases"), ...phases.map((name, i) => element("li", { class: kind(i) }, name)));
  byId("progress", HTMLProgressElement).value = sync.percent;
  const parts = describeSync(sync);
  if (node.syncing) parts.push(`The node is still syncing, at block ${count(node.height)} of ${count(node.headers)}`);
  if (silent) parts.push(`Silent payments at block ${count(silent.height)}`);
  update($("sync"), parts.join(" · "));
}

/** @param {Pruning} [pruning] @returns {[string, string][]} */
function pruningRows(pruning) {
  if (!pruning) return [];
  const source = { off: "not fetched", node: "fetched through the node", peers: `fetched from peers (${pruning.peers} now)` };
  const manager = pruning.managed ? ", behind the index" : "";
  return [["Pruned", `below block ${count(pruning.height)}${manager}`], ["Pruned blocks", source[pruning.fetch]]];
}

/** @param {NodeChoice} choice One of several nodes. @param {number} i @returns {[string, string]} */
function choiceRow(choice, i) {
  const standby = choice.problem ? "cannot be used" : `standing by, at block ${count(choice.height)}`;
  return [`Node ${i + 1}`, `${choice.url}, ${choice.in_use ? "in use" : standby}`];
}

/** @param {NodeStatus} node */
function showNode(node) {
  update($("node"), ...terms([
    ["Address", node.url],
    ["State", node.reachable ? `answering, at block ${count(node.height)}` : "not answering"],
    ["Blocks over", node.block_source],
    ["Block files", node.block_files],
    ["ZMQ", node.zmq],
    ...pruningRows(node.pruning),
    ...(node.choices ?? []).map(choiceRow),
  ]));
}

/** @param {Status["clients"]} clients */
function showClients({ count: total, list }) {
  const rows = list.map((c) => [`${c.id}`, c.wallet || "unnamed", c.address || "hidden", c.transport, duration(c.seconds), count(c.subscriptions)]);
  const rest = total > rows.length ? `; electrod clients lists those after the first ${rows.length}` : "";
  const listing = rows.length > 0 ? [table(["ID", "Wallet", "From", "Over", "For", "Subscriptions"], rows)] : [];
  update($("clients"), element("p", {}, `${count(total)} connected${rest}`), ...listing);
}

/** @param {Status} s */
function showResources({ disk, memory, filters }) {
  const families = Object.entries(disk.families).sort((a, b) => b[1] - a[1]);
  const used = families.reduce((sum, family) => sum + family[1], 0);
  update($("disk"), `${bytes(used)} used, ${bytes(disk.free)} free`);
  update($("families"), ...bars(families.map(([name, size]) => [name, size, bytes(size)])));
  update($("memory"), ...bars([["In use", memory.used, `${bytes(memory.used)} of ${bytes(memory.limit)}`]], memory.limit));
  const wasted = 100 * filters.wasted_reads / Math.max(filters.lookups, 1);
  update($("filters"), ...terms([
    ["Policy", `${filters.policy}, in ${bytes(filters.memory)}`],
    ["Lookups", count(filters.lookups)],
    ["Wasted reads", `${count(filters.wasted_reads)} (${wasted.toFixed(2)}%)`],
  ]));
}

/** @param {Status} s */
export function showStatus(s) {
  update($("version"), `${s.version} on ${s.network}`);
  showHealth(s);
  showSync(s);
  showConnect(s.listen);
  update($("mempool"), `${counted(s.mempool.count, "transaction")}, ${count(s.mempool.vsize)} vB`);
  update($("fees"), ...feeBars(s.mempool.fee_histogram));
  showNode(s.node);
  showClients(s.clients);
  showResources(s);
}
