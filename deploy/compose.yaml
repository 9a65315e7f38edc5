# electrod beside a Bitcoin node. docs/docker.md explains the variables.
#
#   docker compose -f deploy/compose.yaml up --detach
#   docker compose -f deploy/compose.yaml --profile tor up --detach
name: electrod

services:
  electrod:
    image: electrod
    pull_policy: never
    build: ..
    restart: unless-stopped
    depends_on: [bitcoind]
    environment:
      ELECTROD_NETWORK: ${CHAIN:-main}
      ELECTROD_NODE_URL: http://bitcoind:8332
      ELECTROD_NODE_COOKIE_FILE: /cookie/.cookie
      ELECTROD_NODE_BLOCKS_DIR: /blocks
      ELECTROD_LISTEN_TCP: 0.0.0.0:50001,untrusted:0.0.0.0:50011 # the second is Tor's
      ELECTROD_LISTEN_PUBLIC: ${PUBLIC_NAMES:-} file:/onion/hostname:50001:t
      ELECTROD_HTTP_ALLOWED_HOSTS: electrod
      # The host's own wallets arrive from this network.
      ELECTROD_LIMITS_TRUSTED: 127.0.0.1,172.29.50.0/24
    volumes:
      - index:/data
      - cookie:/cookie:ro
      - onion:/onion:ro
      - type: volume
        source: bitcoin
        target: /blocks
        read_only: true
        volume:
          subpath: ${BLOCKS_PATH:-blocks} # and not the node's wallets
    ports:
      - ${WALLET_ADDRESS:-127.0.0.1}:50001:50001
      - ${WALLET_ADDRESS:-127.0.0.1}:50002:50002
      - 127.0.0.1:50080:50080
    networks:
      default:
        ipv4_address: 172.29.50.10 # Tor looks a name up only once
    mem_limit: 1280m
    ulimits:
      nofile: 65536
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  bitcoind:
    # Any image with bitcoind on its PATH will do. This one is not made by the Bitcoin Core project.
    image: ${BITCOIND_IMAGE:-bitcoin/bitcoin:31}
    restart: unless-stopped
    stop_grace_period: 10m
    depends_on:
      volumes:
        condition: service_completed_successfully
    user: "1000:1000"
    entrypoint: [bitcoind]
    command:
      - -chain=${CHAIN:-main}
      - -datadir=/bitcoin
      - -rpccookiefile=/cookie/.cookie # a volume of its own, so that electrod cannot read the node's wallets
      - -rpcbind=0.0.0.0
      - -rpcport=8332
      - -rpcallowip=127.0.0.1
      - -rpcallowip=172.29.50.0/24
      - -rest
      - -txindex=${TXINDEX:-1} # not needed while the block files can be read
      - -zmqpubsequence=tcp://0.0.0.0:28332
    volumes:
      - bitcoin:/bitcoin
      - cookie:/cookie

  # A new volume belongs to root, and a subpath must exist before it is mounted.
  volumes:
    image: ${BITCOIND_IMAGE:-bitcoin/bitcoin:31}
    user: root
    entrypoint: [install, -d, -m, "700", -o, "1000", -g, "1000"]
    command:
      - /cookie
      - /bitcoin
      - /bitcoin/${BLOCKS_PATH:-blocks}
      - /bitcoin/${BLOCKS_PATH:-blocks}/..
    network_mode: none
    volumes:
      - bitcoin:/bitcoin
      - cookie:/cookie

  tor:
    profiles: [tor]
    image: electrod-tor
    pull_policy: never
    build: {context: .., target: tor}
    restart: unless-stopped
    # electrod gets a copy of the onion's name, and not its key.
    entrypoint: [sh, -c]
    command:
      - |
        (until [ -s /var/lib/tor/electrod/hostname ]; do sleep 1; done
         install -m 644 /var/lib/tor/electrod/hostname /onion/) &
        exec tor --SocksPort 0 --HiddenServiceDir /var/lib/tor/electrod --HiddenServicePort '50001 172.29.50.10:50011'
    volumes:
      - tor:/var/lib/tor
      - onion:/onion

networks:
  default:
    ipam:
      config:
        - subnet: 172.29.50.0/24
          ip_range: 172.29.50.128/25

volumes:
  index:
  bitcoin:
  cookie:
  tor:
  onion:
