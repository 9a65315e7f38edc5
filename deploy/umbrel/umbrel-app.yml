manifestVersion: 1.1
id: electrod
name: electrod
version: "0.2.0"
category: bitcoin
tagline: An Electrum server that syncs quickly and answers quickly
description: >-
  Serves your own node's chain to Electrum, Sparrow and other wallets, so that
  they need trust no one. Apps that depend on Electrs can use it instead.


  Open the app to watch the first sync and to connect a wallet.
developer: electrod
website: ""
support: ""
gallery: []
implements:
  - electrs
dependencies:
  - bitcoin
port: 50080
path: ""
# The index can be rebuilt from the node.
backupIgnore:
  - data/electrod
