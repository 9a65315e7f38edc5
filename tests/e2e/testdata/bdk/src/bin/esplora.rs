//! Drives a server with BDK's Esplora client, and prints what it learnt as JSON.
//! Arguments: the API's URL, a script in hex, and a transaction in hex that pays it.

use electrum_client::bitcoin::{consensus::encode::deserialize_hex, Address, Network, ScriptBuf, Transaction};
use esplora_client::{BlockingClient, Builder, EsploraTx};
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
    read_the_rest(&client, &script, &txs)?;
    println!("{}", json!({"sent": sent, "tip": tip, "history": history}));
    Ok(())
}

/// Makes every other read call. The caller checks `txs`, whose first is unconfirmed, and they vouch for the rest.
fn read_the_rest(client: &BlockingClient, script: &ScriptBuf, txs: &[EsploraTx]) -> Result<(), Box<dyn std::error::Error>> {
    let (waiting, mined) = (&txs[0], &txs[1]);
    let hash = mined.status.block_hash.unwrap();
    let block = client.get_block_by_hash(&hash)?.unwrap();
    assert!(block.block_hash() == hash && block.check_merkle_root() && block.check_witness_commitment());
    let txids: Vec<_> = block.txdata.iter().map(|tx| tx.compute_txid()).collect();
    assert_eq!(client.get_block_txids(&hash)?, txids);
    assert_eq!(client.get_txid_at_block_index(&hash, 0)?, Some(txids[0]));
    assert_eq!(client.get_block_txs(&hash, None)?[0].to_tx(), block.txdata[0]);
    assert_eq!(client.get_block_info(&hash)?.tx_count as usize, txids.len());
    assert_eq!(client.get_block_status(&hash)?.height, mined.status.block_height);
    #[allow(deprecated)]
    let summaries = client.get_blocks(mined.status.block_height)?;
    assert_eq!(summaries[0].id, hash);

    let proof = client.get_merkle_block(&mined.txid)?.unwrap();
    let mut proved = Vec::new();
    proof.extract_matches(&mut proved, &mut Vec::new())?;
    assert_eq!((proof.header, proved), (block.header, vec![mined.txid]));
    assert_eq!(client.get_tx_status(&mined.txid)?, mined.status);
    assert_eq!(client.get_tx_no_opt(&mined.txid)?, client.get_tx_info(&mined.txid)?.unwrap().to_tx());
    assert_eq!(client.get_tx_outspends(&mined.txid)?.len(), mined.vout.len());

    assert_eq!(client.get_mempool_txids()?, vec![waiting.txid]);
    assert_eq!(client.get_mempool_recent_txs()?[0].txid, waiting.txid);
    assert_eq!(client.get_mempool_stats()?.count, 1);

    let address = Address::from_script(script, Network::Regtest)?;
    assert_eq!(client.get_address_txs(&address, None)?[..2], txs[..2]);
    assert_eq!(client.get_mempool_address_txs(&address)?, txs[..1]);
    assert_eq!(client.get_mempool_scripthash_txs(script)?, txs[..1]);
    assert_eq!(client.get_address_stats(&address)?.chain_stats.tx_count as usize, txs.len() - 1);
    assert_eq!(client.get_scripthash_stats(script)?.mempool_stats.tx_count, 1);
    let coins = client.get_address_utxos(&address)?;
    assert!(coins == client.get_scripthash_utxos(script)? && coins.iter().any(|coin| coin.txid == waiting.txid));
    Ok(())
}
