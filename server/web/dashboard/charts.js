// The charts.

import { element, shape } from "./dom.js";
import { btc, count, date } from "./text.js";

/** @import { Entry } from "./types.js" */

const FEE_BANDS = [100, 50, 20, 10, 5, 2, 1, 0];

/** @param {[string, number, string][]} rows Name, value and label. @param {number} [full] @returns {Element[]} */
export function bars(rows, full = Math.max(1, ...rows.map((row) => row[1]))) {
  return rows.flatMap(([name, value, label]) => [
    element("span", {}, name),
    element("progress", { max: full, value, "aria-label": name }),
    element("span", {}, label),
  ]);
}

/** @param {[number, number][]} histogram Fee rate and size. @returns {Element[]} */
export function feeBars(histogram) {
  return bars(FEE_BANDS.map((floor, i) => {
    const ceiling = FEE_BANDS[i - 1] ?? Infinity;
    const bins = histogram.filter(([rate]) => rate >= floor && rate < ceiling);
    const size = bins.reduce((sum, bin) => sum + bin[1], 0);
    return [`${i ? `${floor}–${ceiling}` : `${floor}+`} sat/vB`, size, `${count(size)} vB`];
  }));
}

/** @param {Entry[]} history Oldest first. @returns {Element[]} None for too little. */
export function balanceChart(history) {
  let latest = 0; // a block's time may be before its parent's
  const points = history.flatMap(({ time, balance }) => {
    if (!time || balance === null) return [];
    latest = Math.max(latest, time);
    return [{ time: latest, balance }];
  });
  if (points.length < 2) return [];
  const first = points[0].time;
  const highest = points.reduce((most, point) => Math.max(most, point.balance), 1);
  /** @param {number} time */
  const x = (time) => (970 * (time - first) / Math.max(latest - first, 1)).toFixed(1);
  /** @param {number} balance */
  const y = (balance) => (200 - 195 * balance / highest).toFixed(1);
  const steps = points.map(({ time, balance }) => `H${x(time)}V${y(balance)}`).join("");
  const label = `Confirmed balance over time, at most ${btc(highest)}`;
  const picture = shape("svg", { viewBox: "0 0 1000 200", preserveAspectRatio: "none", role: "img", "aria-label": label },
    shape("path", { class: "area", d: `M0 200${steps}H1000V200Z` }),
    shape("path", { class: "line", d: `M0 200${steps}H1000` }));
  const axis = element("div", { class: "axis" }, element("span", {}, date(first)), element("span", {}, date(latest)));
  return [element("figure", {}, element("figcaption", {}, label), picture, axis)];
}
