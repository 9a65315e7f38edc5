//! Drives a server with BDK's Esplora client, and prints what it learnt as JSON.
//! Arguments: the API's URL, a script in hex, and a transaction in hex that pays it.

use electrum_client::bitcoin::{consensus::encode::deserialize_hex, ScriptBuf, Transaction};
use esplora_client::{Builder, EsploraTx};
use serde_json::{json, Value};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().collect();
    let client = Builder::new(&args[1]).build_blocking();
    let script: ScriptBuf = ScriptBuf::from_hex(&args[2])?;
    let payment: Transaction = deserialize_hex(&args[3])?;
    let sent = client.broadcast(&payment)?;

    let mut txs: Vec<EsploraTx> = Vec::new();
    loop {
        let page = client.get_scripthash_txs(&script, txs.last().map(|tx| tx.txid))?;
        if page.is_empty() {
            break;
        }
        txs.extend(page);
    }
    let mut history: Vec<Value> = Vec::new();
    for tx in txs.iter().rev() {
        assert_eq!(tx.to_tx().compute_txid(), tx.txid);
        assert_eq!(Some(tx.to_tx()), client.get_tx(&tx.txid)?);
        let mut spenders = Vec::new();
        for index in 0..tx.vout.len() {
            spenders.push(client.get_output_status(&tx.txid, index as u64)?.and_then(|spend| spend.txid));
        }
        let proof = client.get_merkle_proof(&tx.txid)?;
        history.push(json!({
            "txid": tx.txid, "height": tx.status.block_height, "fee": tx.fee.to_sat(), "spenders": spenders,
            "pos": proof.as_ref().map(|p| p.pos), "merkle": proof.map(|p| p.merkle),
        }));
    }
    let tip = client.get_tip_hash()?;
    assert_eq!(client.get_header_by_hash(&tip)?.block_hash(), tip);
    assert_eq!(client.get_block_infos(None)?[0].id, tip);
    assert_eq!(client.get_block_hash(client.get_height()?)?, tip);
    client.get_fee_estimates()?;
    println!("{}", json!({"sent": sent, "tip": tip, "history": history}));
    Ok(())
}
