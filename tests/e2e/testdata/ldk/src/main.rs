//! Follows one transaction with LDK's sync clients. For each line on its input it syncs, and prints what it believes.
//! Arguments: an Esplora or Electrum URL, and the transaction in hex.

use lightning::bitcoin::{block::Header, consensus::encode::deserialize_hex, BlockHash, Transaction, Txid};
use lightning::chain::{transaction::TransactionData, Confirm, Filter};
use lightning::util::logger::{Logger, Record};
use lightning_transaction_sync::{ElectrumSyncClient, EsploraSyncClient};
use std::sync::Mutex;

struct Stderr;

impl Logger for Stderr {
    fn log(&self, record: Record) {
        eprintln!("{}", record.args);
    }
}

#[derive(Default)]
struct Watcher {
    tip: Mutex<u32>,
    confirmed: Mutex<Option<(Txid, u32, BlockHash, usize)>>,
}

impl Confirm for Watcher {
    fn transactions_confirmed(&self, header: &Header, txs: &TransactionData, height: u32) {
        let (position, tx) = txs[0];
        *self.confirmed.lock().unwrap() = Some((tx.compute_txid(), height, header.block_hash(), position));
    }
    fn transaction_unconfirmed(&self, _: &Txid) {
        *self.confirmed.lock().unwrap() = None;
    }
    fn best_block_updated(&self, _: &Header, height: u32) {
        *self.tip.lock().unwrap() = height;
    }
    fn get_relevant_txids(&self) -> Vec<(Txid, u32, Option<BlockHash>)> {
        self.confirmed.lock().unwrap().iter().map(|&(txid, height, hash, _)| (txid, height, Some(hash))).collect()
    }
}

fn follow(filter: &dyn Filter, tx: &Transaction, sync: impl Fn(&Watcher)) {
    let watcher: Watcher = Watcher::default();
    filter.register_tx(&tx.compute_txid(), &tx.output[0].script_pubkey);
    for _ in std::io::stdin().lines() {
        sync(&watcher);
        let tip: u32 = *watcher.tip.lock().unwrap();
        match *watcher.confirmed.lock().unwrap() {
            Some((_, height, hash, position)) => println!("tip {tip}, in {height} {hash} at {position}"),
            None => println!("tip {tip}, unconfirmed"),
        };
    }
}

fn main() {
    let args: Vec<String> = std::env::args().collect();
    let tx: Transaction = deserialize_hex(&args[2]).unwrap();
    if args[1].starts_with("http") {
        let client = EsploraSyncClient::new(args[1].clone(), &Stderr);
        follow(&client, &tx, |watcher| client.sync(vec![watcher]).unwrap());
    } else {
        let client = ElectrumSyncClient::new(args[1].clone(), &Stderr).unwrap();
        follow(&client, &tx, |watcher| client.sync(vec![watcher]).unwrap());
    }
}
