// The card "Connect your wallet".

import { $, byId, copyable, element, terms, update } from "./dom.js";

/** @import { Listen, Way } from "./types.js" */

const KINDS = { tls: "TLS", tcp: "Plain TCP", wss: "Secure WebSocket", ws: "WebSocket" };

/** @type {string} The connection string that the user has chosen a QR code of. */
let chosen = "";

/** @param {Way} way @param {boolean} current @returns {[string, Element]} */
function wayRow(way, current) {
  const row = copyable(way.connect, way.connect);
  row.append(element("button", { type: "button", "data-qr": way.connect, "aria-pressed": current }, "QR"));
  return [way.host.endsWith(".onion") ? `Tor, ${KINDS[way.kind]}` : KINDS[way.kind], row];
}

/** @param {Way} way @returns {Element[]} */
function instructions(way) {
  /** @param {string} wallet @param {string} text */
  const line = (wallet, text) => element("p", {}, element("b", {}, `${wallet}: `), text);
  if (way.kind.startsWith("ws")) return [line("Web wallets", "enter this URL. Electrum and Sparrow need listen.tls or listen.tcp.")];
  const ssl = way.kind === "tls" ? "on" : "off";
  return [
    line("Electrum", `open Tools → Network, choose a single server, and enter ${way.connect}.`),
    line("Sparrow", `open Settings → Server → Private Electrum, and enter ${way.host} and port ${way.port}, with Use SSL ${ssl}.`),
  ];
}

/** @param {Way[]} ways @param {{address: string}[]} ports @returns {string} */
function advice(ways, ports) {
  if (ways.length === 0) return "No Electrum port is open.";
  if (!ways.every((way) => way.local)) return "";
  const isOpen = ports.some(({ address }) => !/^(127\.|localhost|\[::1\]|unix:)/.test(address));
  const cure = isOpen ? "use this machine's name or address" : "set listen.tls to 0.0.0.0:50002";
  return `For wallets on this machine. For others, ${cure}.`;
}

/** @param {Way | undefined} way */
function showQR(way) {
  const image = byId("qr", HTMLImageElement);
  image.hidden = !way;
  if (!way) return;
  const source = `connect.png?for=${encodeURIComponent(way.connect)}`;
  const hasFailed = image.complete && image.naturalWidth === 0;
  if (image.getAttribute("src") === source && !hasFailed) return;
  // A new element, since the old one would show the old code until the new one has come.
  image.replaceWith(element("img", { id: "qr", src: source, alt: `QR code of ${way.connect}` }));
}

/** @param {Listen} listen */
export function showConnect(listen) {
  const { ways, certificate_sha256: fingerprint } = listen;
  const current = ways.find((way) => way.connect === chosen) ?? ways[0];
  showQR(current);
  update($("ways"), ...terms(ways.map((way) => wayRow(way, way === current))));
  update($("reach"), advice(ways, listen.ports ?? []));
  update($("instructions"), ...(current ? instructions(current) : []));
  update($("certificate"), ...(fingerprint ? ["The certificate's SHA-256: ", copyable(fingerprint, "the fingerprint")] : []));
  $("ways").onclick = ({ target }) => {
    if (!(target instanceof HTMLElement) || !target.dataset.qr) return;
    chosen = target.dataset.qr;
    showConnect(listen);
    const pressed = $("ways").querySelector("[aria-pressed=true]");
    if (pressed instanceof HTMLElement) pressed.focus();
  };
}
