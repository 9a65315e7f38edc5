# Both bases must be the same Debian release, since the program is linked to its RocksDB.
ARG BUILD_IMAGE=golang:1.26-trixie
ARG BASE_IMAGE=debian:trixie-slim

# This stage cross-compiles, so that an image for another architecture is not built under emulation.
FROM --platform=$BUILDPLATFORM $BUILD_IMAGE AS build
ARG TARGETARCH
ARG DEBIAN_FRONTEND=noninteractive
# Some builders set TARGETARCH only when given --platform.
RUN native=$(dpkg --print-architecture) && arch=${TARGETARCH:-$native} \
 && if [ "$arch" = "$native" ]; then compiler=build-essential; else compiler="crossbuild-essential-$arch"; fi \
 && dpkg --add-architecture "$arch" && apt-get update \
 && apt-get install -y --no-install-recommends "$compiler" ca-certificates dpkg-dev git make "pkgconf:$arch" "librocksdb-dev:$arch" "libzmq3-dev:$arch" "libsecp256k1-dev:$arch"
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN arch=${TARGETARCH:-$(dpkg --print-architecture)} && gnu=$(dpkg-architecture -a "$arch" -q DEB_HOST_GNU_TYPE) \
 && CGO_ENABLED=1 GOARCH="$arch" CC="$gnu-gcc" CXX="$gnu-g++" PKG_CONFIG="$gnu-pkg-config" make --assume-old=packages build \
 && "$gnu-strip" bin/electrod \
 && dpkg-query -W -f '${Depends} ' "librocksdb-dev:$arch" "libsecp256k1-dev:$arch" | grep -oE 'librocksdb[0-9.]*|libsecp256k1-[0-9]+' >bin/libraries

# An onion service, for deploy/compose.yaml. Tor's network shuts out versions before 0.4.9, so keep the base up to date.
FROM --platform=$TARGETPLATFORM $BASE_IMAGE AS tor
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends tor && rm -rf /var/lib/apt/lists/*
RUN install -d -o debian-tor -m 755 /onion
USER debian-tor
VOLUME /var/lib/tor
ENTRYPOINT ["tor"]

# Debian 12's buildah would otherwise keep the first stage's platform.
FROM --platform=$TARGETPLATFORM $BASE_IMAGE
COPY --from=build /src/bin/libraries /tmp/
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive xargs -a /tmp/libraries apt-get install -y --no-install-recommends ca-certificates libzmq5 \
 && rm -rf /var/lib/apt/lists/* /tmp/libraries \
 && useradd --uid 1000 --user-group --home-dir /data --shell /usr/sbin/nologin electrod \
 && install -d -o electrod -g electrod -m 700 /data
COPY --from=build /src/bin/electrod /usr/bin/
COPY LICENSE /usr/share/doc/electrod/copyright

ENV ELECTROD_DATA_DIR=/data \
    ELECTROD_LISTEN_TCP=0.0.0.0:50001 \
    ELECTROD_LISTEN_TLS=0.0.0.0:50002 \
    ELECTROD_LISTEN_HTTP=0.0.0.0:50080
USER 1000:1000
VOLUME /data
EXPOSE 50001 50002 50080
# The container is "starting" for as long as the first sync takes, and then healthy while wallets get current answers.
HEALTHCHECK --interval=30s --timeout=15s --start-period=168h CMD ["electrod", "status"]
ENTRYPOINT ["electrod"]
CMD ["serve"]
