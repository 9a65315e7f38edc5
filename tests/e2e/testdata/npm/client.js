// Drives a server over TLS with mempool's Electrum client, and prints what it learnt as JSON.
// Arguments: the server's address, a script in hex, and a transaction in hex that pays it.
"use strict";
const { createHash } = require("node:crypto");
const ElectrumClient = require("@mempool/electrum-client");

async function main() {
  const [address, script, payment] = process.argv.slice(2);
  const [host, port] = address.split(":");
  const hash = createHash("sha256").update(Buffer.from(script, "hex")).digest().reverse().toString("hex");
  const client = new ElectrumClient(Number(port), host, "tls");
  await client.initElectrum({ client: "mempool-v2", version: "1.4" });

  const tip = await client.blockchainHeaders_subscribe();
  const notified = new Promise((resolve) => client.subscribe.once("blockchain.scripthash.subscribe", resolve));
  await client.blockchainScripthash_subscribe(hash);
  const sent = await client.blockchainTransaction_broadcast(payment);
  const [, status] = await notified;

  const history = await client.blockchainScripthash_getHistory(hash);
  const txs = await client.blockchainTransaction_getBatch(history.map((item) => item.tx_hash), true);
  const checked = txs.filter(
    ({ result }, i) => result.txid === history[i].tx_hash && result.confirmations === tip.height - history[i].height + 1,
  ).length;
  await Promise.all([client.server_ping(), client.server_banner(), client.mempool_getFeeHistogram(), client.blockchain_relayfee()]);
  const balance = await client.blockchainScripthash_getBalance(hash);
  const unspent = await client.blockchainScripthash_listunspent(hash);
  console.log(JSON.stringify({ protocol: client.versionInfo[1], height: tip.height, sent, checked, history, status, balance, unspent }));
  process.exit(0);
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
