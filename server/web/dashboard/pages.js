// The pages of addresses, wallets, transactions and blocks, each made from a reply to POST /api/lookup.

import { balanceChart } from "./charts.js";
import { copyable, element, table, term, terms } from "./dom.js";
import { btc, count, counted, date, signedBTC } from "./text.js";

/** @import { BlockReport, Entry, HoldingsReport, Part, Report, TransactionReport } from "./types.js" */

/**
 * A place is what the URL's fragment holds: a subject, and the page of each of its two lists.
 * @typedef {{name: string, pages: number[]}} Place
 */

const PAGE_SIZE = 25;

/** WALLET stands in the fragment for descriptors and extended keys, which stay out of it. */
export const WALLET = "wallet";

/** @param {string} name @param {number[]} [pages] @returns {string} */
export const fragment = (name, pages = []) => `#${[encodeURIComponent(name), ...pages].join("/")}`;

/** @param {Report} report @returns {string} What to ask for, to get it again. */
export function nameOf(report) {
  if (report.kind === "wallet") return WALLET;
  if (report.kind === "block") return report.block.hash;
  if (report.kind === "transaction") return report.transaction.txid;
  return report.names?.join(" ") ?? "";
}

/** @param {string} name @param {string} [text] @returns {Element} */
const link = (name, text = name) => element("a", { href: fragment(name), class: text === name ? "id" : "" }, text);

/** @param {number} height @returns {Element | string} */
const blockLink = (height) => (height ? link(`${height}`, `block ${count(height)}`) : "unconfirmed");

/** @param {string} kind @param {Element | string} name @returns {Element} */
const title = (kind, name) => element("h3", {}, `${kind} `, name);

/**
 * @template T
 * @param {Place} place @param {number} list Which of its lists.
 * @param {string} noun @param {T[]} items @param {string[]} headings @param {(item: T) => (Node | string)[]} row
 * @returns {Element[]}
 */
function paged(place, list, noun, items, headings, row) {
  const last = Math.max(1, Math.ceil(items.length / PAGE_SIZE));
  const page = Math.min(place.pages[list], last);
  /** @param {number} to @param {string} text */
  const turn = (to, text) => {
    if (to < 1 || to > last) return element("span", { class: "muted" }, text);
    return element("a", { href: fragment(place.name, place.pages.with(list, to)), id: `${text}-${list}` }, text);
  };
  const pager = element("nav", { "aria-label": `Pages of ${noun}s` },
    turn(page - 1, "Previous"), element("span", {}, `Page ${page} of ${last}`), turn(page + 1, "Next"));
  const rows = items.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE).map(row);
  return [
    element("h2", {}, counted(items.length, noun)),
    ...(rows.length > 0 ? [table(headings, rows)] : []),
    ...(last > 1 ? [pager] : []),
  ];
}

/** @param {HoldingsReport} report @returns {Element} */
function holdingsTitle({ kind, names = [], used_addresses: used }) {
  if (kind === "wallet") return title("Wallet", `with ${counted(used, "used address")}`);
  if (names.length > 1) return title("Addresses", element("code", {}, names.join(", ")));
  return title(/^[0-9a-f]{64}$/.test(names[0]) ? "Script hash" : "Address", copyable(names[0], "the address"));
}

/** @param {HoldingsReport} report @param {Place} place @returns {Element[]} */
function holdingsPage(report, place) {
  const { balance, history, coins, notes = [], next_addresses: next = [] } = report;
  /** @param {Entry} entry */
  const when = (entry) => (entry.time ? date(entry.time) : "—");
  return [
    holdingsTitle(report),
    ...notes.map((note) => element("p", { class: "warn" }, note)),
    element("dl", {}, ...terms([
      ["Confirmed", btc(balance.confirmed)],
      ["Unconfirmed", signedBTC(balance.unconfirmed)],
      ...next.map((address) => term("Next unused", copyable(address, "the next unused address"))),
    ])),
    ...balanceChart(history),
    ...paged(place, 0, "transaction", history.toReversed(), ["Date", "In", "Transaction", "Amount", "Balance"],
      (entry) => [when(entry), blockLink(entry.height), link(entry.txid), signedBTC(entry.amount), btc(entry.balance)]),
    element("p", {}, element("button", { type: "button", id: "csv" }, "Save the history as CSV")),
    ...paged(place, 1, "coin", coins.toReversed(), ["In", "Output", "Address", "Amount"], (coin) => {
      const output = element("a", { href: fragment(coin.txid), class: "id" }, `${coin.txid}:${coin.vout}`);
      return [blockLink(coin.height), output, coin.address ? link(coin.address) : "—", btc(coin.value)];
    }),
  ];
}

/** @param {TransactionReport} report @param {Place} place @returns {Element[]} */
function transactionPage({ transaction: tx, tip }, place) {
  /** @param {Part} part */
  const owner = (part) => (part.address ? link(part.address) : "no address");
  const isCoinbase = tx.inputs.length === 0;
  const fee = tx.fee === null ? btc(null) : `${count(tx.fee)} sat, ${(tx.fee / tx.vsize).toFixed(1)} sat/vB`;
  const confirmed = tx.time ? [term("Date", date(tx.time)), term("Depth", counted(tip - tx.height + 1, "confirmation"))] : [];
  return [
    title("Transaction", copyable(tx.txid, "the txid")),
    element("dl", {}, ...terms([
      ["In", blockLink(tx.height)], ...confirmed, ["Size", `${count(tx.vsize)} vB`], ["Fee", isCoinbase ? "none: new coins" : fee],
    ])),
    ...paged(place, 0, "input", tx.inputs, ["Spends", "Address", "Amount"], (input) => {
      const spent = element("a", { href: fragment(input.spends.split(":")[0]), class: "id" }, input.spends);
      return [spent, input.value === null ? btc(null) : owner(input), btc(input.value)];
    }),
    ...paged(place, 1, "output", [...tx.outputs.entries()], ["Output", "Address", "Amount"],
      ([index, output]) => [`${index}`, owner(output), btc(output.value)]),
  ];
}

/** @param {BlockReport} report @param {Place} place @returns {Element[]} */
function blockPage({ block, tip }, place) {
  const neighbours = [block.height - 1, block.height + 1].filter((at) => at >= 0 && at <= tip);
  return [
    title("Block", count(block.height)),
    element("dl", {}, ...terms([
      ["Hash", copyable(block.hash, "the hash")],
      ["Date", date(block.time)],
      ["Depth", counted(tip - block.height + 1, "confirmation")],
      ...neighbours.map((at) => term(at < block.height ? "Before" : "After", link(`${at}`, `block ${count(at)}`))),
    ])),
    ...paged(place, 0, "transaction", [...block.txids.entries()], ["Position", "Transaction"],
      ([position, txid]) => [`${position}`, link(txid)]),
  ];
}

/** @param {Report} report @param {Place} place @returns {Element[]} */
export function pageOf(report, place) {
  if (report.kind === "block") return blockPage(report, place);
  if (report.kind === "transaction") return transactionPage(report, place);
  return holdingsPage(report, place);
}
