// Makes each of mempool.js's read calls that is Esplora's, and prints the answers as JSON.
// Arguments: the server's address, a Bitcoin address, a confirmed txid, and its block's hash and height.
"use strict";
const mempoolJS = require("@mempool/mempool.js");

async function main() {
  const [hostname, address, txid, hash, height] = process.argv.slice(2);
  const { addresses, blocks, fees, mempool, transactions } = mempoolJS({ hostname, protocol: "http", config: { proxy: false } }).bitcoin;
  const calls = { ...addresses, ...blocks, ...fees, ...mempool, ...transactions };
  const notEsploras = ["getBlock", "getBlocks", "getFeesMempoolBlocks", "getCPFP"]; // under /v1
  const answers = {};
  for (const name of Object.keys(calls).filter((name) => name.startsWith("get") && !notEsploras.includes(name))) {
    answers[name] = await calls[name]({ address, txid, hash, height, index: 1, vout: 0, start_index: 0 });
  }
  answers.afterTxid = await addresses.getAddressTxs({ address, after_txid: answers.getAddressTxsChain[0].txid });
  console.log(JSON.stringify(answers));
}

main().catch((error) => {
  console.error(error.message, error.config?.url);
  process.exit(1);
});
