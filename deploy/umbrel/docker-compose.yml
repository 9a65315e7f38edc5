services:
  app_proxy:
    environment:
      APP_HOST: ${APP_ELECTROD_IP}
      APP_PORT: 50080

  server:
    image: electrod:0.2.0 # Umbrel pulls this, so name your own registry: see docs/docker.md
    user: "1000:1000"
    restart: on-failure
    environment:
      ELECTROD_NETWORK: ${APP_BITCOIN_NETWORK}
      ELECTROD_DATA_DIR: /data/${APP_BITCOIN_NETWORK} # the Bitcoin app can switch networks
      ELECTROD_NODE_URL: http://${APP_BITCOIN_NODE_IP}:${APP_BITCOIN_RPC_PORT}
      ELECTROD_NODE_USER: ${APP_BITCOIN_RPC_USER}
      ELECTROD_NODE_PASSWORD: ${APP_BITCOIN_RPC_PASS}
      ELECTROD_NODE_BLOCKS_DIR: /bitcoin # under which each network has its own
      ELECTROD_LISTEN_TCP: 0.0.0.0:${APP_ELECTROD_PORT},untrusted:0.0.0.0:50011 # the second is Tor's
      ELECTROD_LISTEN_TLS: ""
      ELECTROD_LISTEN_PUBLIC: ${APP_ELECTROD_ONION_SERVER}
      # The HTTP port is not published. A browser reaches it only through Umbrel's proxy, which asks for the login.
      ELECTROD_HTTP_ALLOWED_HOSTS: "*"
      # Other apps, the home network and Tailscale.
      ELECTROD_LIMITS_TRUSTED: 127.0.0.1,10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,100.64.0.0/10,fc00::/7,fe80::/10
    volumes:
      - ${APP_DATA_DIR}/data/electrod:/data
      - ${APP_BITCOIN_DATA_DIR}:/bitcoin:ro
    ports:
      - ${APP_ELECTROD_PORT}:${APP_ELECTROD_PORT}
    networks:
      default:
        ipv4_address: ${APP_ELECTROD_IP}

  tor:
    # The image that umbrelOS itself runs. Tor's network shuts old versions out, so keep up with it.
    image: ghcr.io/getumbrel/tor:0.4.9.11@sha256:e382b8629c0dfef6ceb396b062622d4e4e955b19d6f16b883fd2c0723ad5671a
    user: "1000:1000"
    restart: on-failure
    entrypoint: [tor]
    command:
      - --DataDirectory
      - /tmp/tor
      - --SocksPort
      - "0"
      - --HiddenServiceDir
      - /data/app-${APP_ID}-rpc
      - --HiddenServicePort
      - ${APP_ELECTROD_PORT} ${APP_ELECTROD_IP}:50011
    volumes:
      - ${TOR_DATA_DIR}:/data
