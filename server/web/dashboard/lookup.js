// The search box: what is being looked up, its place in the URL, and keeping its page current.

import { $, byId, element, update } from "./dom.js";
import { WALLET, fragment, nameOf, pageOf } from "./pages.js";
import { Refusal, explain, request } from "./request.js";

/** @import { Report, Status } from "./types.js" */

const PATIENCE = 75; // seconds, a little past electrod's own limit
const LONGEST_REST = 30_000; // ms, after which a page is asked for again even if the status is the same

const subject = byId("subject", HTMLInputElement);
const gap = byId("gap", HTMLInputElement);

/** @typedef {{height?: number, mempool?: string}} Sign Changes when an answer may have. */

/** Lookup is one subject. Only the current one may touch the page, so a late reply to another is never shown. */
class Lookup {
  stop = new AbortController();
  busy = false;
  isHopeless = false;
  askedAt = 0;
  restUntil = 0;
  /** @type {Sign} As it was when this was last asked. */
  sign = {};
  /** @type {Report | undefined} */
  report;
  /** @type {string | undefined} */
  problem;

  /** @param {string} text @param {string} gapLimit @param {string} [name] Its name in the URL, once that is known. */
  constructor(text, gapLimit, name) {
    this.text = text;
    this.gap = gapLimit;
    this.name = name;
  }

  /** @param {Record<string, string>} options @returns {Promise<string>} */
  post(options) {
    const path = `api/lookup?${new URLSearchParams({ gap: this.gap, ...options })}`;
    return request(path, PATIENCE, { method: "POST", body: this.text, signal: this.stop.signal });
  }

  async ask() {
    this.busy = true;
    this.askedAt = Date.now();
    this.sign = sign;
    try {
      const stamp = this.report && "stamp" in this.report ? this.report.stamp : "";
      /** @type {Report} */
      const report = JSON.parse(await this.post({ stamp }));
      if (!("unchanged" in report)) this.report = report;
      this.problem = undefined;
    } catch (error) {
      this.problem = explain(error);
      if (error instanceof Refusal && error.status === 404) this.report = undefined; // replaced, or reorganised away
      this.isHopeless = error instanceof Refusal && error.status === 400 && !this.report;
    }
    this.busy = false;
    this.restUntil = Date.now() + Math.min(4 * (Date.now() - this.askedAt), LONGEST_REST);
    if (this === current) show();
  }

  /** @returns {boolean} */
  isDue() {
    if (this.busy || this.isHopeless || Date.now() < this.restUntil) return false;
    const isMined = this.report?.kind === "block" || (this.report?.kind === "transaction" && this.report.transaction.height > 0);
    const hasMoved = sign.height !== this.sign.height || (!isMined && sign.mempool !== this.sign.mempool);
    return hasMoved || this.problem !== undefined || Date.now() > this.askedAt + LONGEST_REST;
  }
}

/** @type {Lookup | undefined} */
let current;
/** @type {Lookup | undefined} The last wallet, for the Back button. Nothing of it outlives the page. */
let wallet;
/** @type {Sign} */
let sign = {};

/** @returns {import("./pages.js").Place} */
function place() {
  const [encoded, ...numbers] = location.hash.slice(1).split("/");
  const name = new URLSearchParams(`name=${encoded}`).get("name") ?? ""; // which, unlike decodeURIComponent, takes anything
  return { name, pages: [0, 1].map((i) => Math.max(1, parseInt(numbers[i], 10) || 1)) };
}

/** @param {string} text @param {string} tone @returns {Element} */
const message = (text, tone) => element("p", { class: tone }, text);

function show() {
  if (!current) return;
  const { report, problem } = current;
  if (report && !current.name) { // only a name that electrod has given goes into the URL
    current.name = nameOf(report);
    if (current.name === WALLET) wallet = current;
    history.replaceState(null, "", fragment(current.name));
  }
  const failure = report ? `What is below may be out of date. ${problem}` : `${problem}`;
  const waiting = report ? [] : [message("Looking it up…", "muted")];
  update($("notice"), ...(problem ? [message(failure, "bad")] : waiting));
  const focused = document.activeElement?.id ?? "";
  update($("result"), ...(report ? pageOf(report, place()) : []));
  document.getElementById(focused)?.focus({ preventScroll: true });
}

/** @param {Lookup | undefined} lookup */
function start(lookup) {
  current?.stop.abort();
  current = lookup;
  update($("notice"));
  update($("result"));
  if (!lookup) return;
  lookup.ask();
  show();
}

function followURL() {
  const { name } = place();
  if (current && name === current.name) return show();
  const isLost = name === WALLET && !wallet;
  if (name === "" || isLost) {
    start(undefined);
    if (isLost) update($("notice"), message("A wallet's keys stay out of the address bar, so paste them again.", "muted"));
    return;
  }
  const text = name === WALLET && wallet ? wallet.text : name;
  subject.value = text;
  start(new Lookup(text, gap.value, name));
  $("search").scrollIntoView({ block: "nearest" });
}

async function saveCSV() {
  if (!current) return;
  try {
    const file = new Blob([await current.post({ format: "csv" })], { type: "text/csv" });
    element("a", { href: URL.createObjectURL(file), download: "history.csv" }).click();
  } catch (error) {
    update($("notice"), message(explain(error), "bad"));
  }
}

/** @param {Status} s */
export function keepLookupCurrent(s) {
  sign = { height: s.sync.height, mempool: JSON.stringify(s.mempool) };
  if (current?.isDue() && !document.hidden) current.ask();
}

$("search").addEventListener("submit", (event) => {
  event.preventDefault();
  if (location.hash) history.pushState(null, "", location.pathname);
  start(new Lookup(subject.value, gap.value));
});
$("result").addEventListener("click", ({ target }) => target instanceof Element && target.id === "csv" && saveCSV());
addEventListener("hashchange", followURL);
followURL();
