// How numbers and dates are written.

/** @param {number} n @returns {string} */
export const count = (n) => Math.round(n).toLocaleString("en-US");

/** @param {number} n @param {string} noun @returns {string} */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;

/** @param {number} n @returns {string} */
export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${(n / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} seconds @returns {string} */
export function duration(seconds) {
  if (seconds < 90) return `${seconds} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** @param {number | null} satoshis @returns {string} */
export const btc = (satoshis) => (satoshis === null ? "not known" : `${(satoshis / 1e8).toFixed(8)} BTC`);

/** @param {number | null} satoshis @returns {string} */
export const signedBTC = (satoshis) => ((satoshis ?? 0) > 0 ? "+" : "") + btc(satoshis);

/** @param {number} unix @returns {string} */
export const date = (unix) => `${new Date(unix * 1000).toISOString().slice(0, 16).replace("T", " ")} UTC`;
