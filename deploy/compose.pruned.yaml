# Makes compose.yaml's node a pruned one. docs/small-disk.md explains it.
#
#   docker compose -f deploy/compose.yaml -f deploy/compose.pruned.yaml up --detach
services:
  electrod:
    environment:
      ELECTROD_PRUNING_MANAGE: "true"
      ELECTROD_PRUNING_FETCH: ${FETCH:-off}

  bitcoind:
    command:
      - -chain=${CHAIN:-main}
      - -datadir=/bitcoin
      - -rpccookiefile=/cookie/.cookie
      - -rpcbind=0.0.0.0
      - -rpcport=8332
      - -rpcallowip=127.0.0.1
      - -rpcallowip=172.29.50.0/24
      - -rest
      - -prune=1 # only when electrod says so
      - -zmqpubsequence=tcp://0.0.0.0:28332
