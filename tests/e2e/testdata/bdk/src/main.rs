//! Drives a server with BDK's Electrum client, and prints what it learnt as JSON.
//! Arguments: the server's address, a script in hex, and a transaction in hex that pays it.

use electrum_client::bitcoin::{hex::FromHex, ScriptBuf, Txid};
use electrum_client::{raw_client::RawClient, utils::validate_merkle_proof, ElectrumApi};
use serde_json::{json, Value};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().collect();
    let client = RawClient::new(args[1].as_str(), None, None)?;
    let script: ScriptBuf = ScriptBuf::from_hex(&args[2])?;

    client.ping()?;
    let tip = client.block_headers_subscribe()?;
    let last_headers = client.block_headers(tip.height - 7, 8)?;
    client.script_subscribe(&script)?;
    let sent: Txid = client.transaction_broadcast_raw(&Vec::<u8>::from_hex(&args[3])?)?;

    let history = client.batch_script_get_history([script.as_script()])?.remove(0);
    let status = client.script_pop(&script)?;
    let txs = client.batch_transaction_get(history.iter().map(|item| &item.tx_hash))?;
    let mut proven: usize = 0;
    for (item, tx) in history.iter().zip(&txs).filter(|(item, _)| item.height > 0) {
        let proof = client.transaction_get_merkle(&item.tx_hash, item.height as usize)?;
        let header = client.block_header(proof.block_height)?;
        if validate_merkle_proof(&tx.compute_txid(), &header.merkle_root, &proof)
            && client.txid_from_pos(proof.block_height, proof.pos)? == item.tx_hash
        {
            proven += 1;
        }
    }
    let balance = client.script_get_balance(&script)?;
    let unspent: Vec<Value> = (client.script_list_unspent(&script)?.iter())
        .map(|u| json!({"height": u.height, "tx_hash": u.tx_hash, "tx_pos": u.tx_pos, "value": u.value}))
        .collect();
    let history: Vec<Value> = (history.iter())
        .map(|h| json!({"height": h.height, "tx_hash": h.tx_hash, "fee": h.fee}))
        .collect();
    client.estimate_fee(2, None)?;
    client.server_features()?;
    assert_eq!(client.relay_fee()?, client.mempool_get_info()?.minrelaytxfee);
    assert_eq!(last_headers.headers[7], tip.header);
    assert!(client.script_unsubscribe(&script)?);

    let report: Value = json!({
        "protocol": client.protocol_version()?, "height": tip.height, "sent": sent, "checked": proven,
        "history": history, "status": status, "unspent": unspent,
        "balance": {"confirmed": balance.confirmed, "unconfirmed": balance.unconfirmed},
    });
    println!("{report}");
    Ok(())
}
