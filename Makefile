# Each target installs the system packages that it lacks, and says so first.
GO := scripts/with-rocksdb go
# One set of flags for building, testing and linting lets them share Go's build cache.
export GOFLAGS := $(shell go env GOFLAGS 2>/dev/null) -trimpath
LINT_VERSION := v2.15.0
LINT := .cache/bin/golangci-lint-$(LINT_VERSION)
DASHBOARD := server/web/dashboard

# ARGS is passed on: make run ARGS='--network signet'
ARGS ?=
CONFIG ?= config.toml
# What `make test-race` runs.
PACKAGES ?= ./...

# Where `make install` writes.
PREFIX ?= /usr/local
DESTDIR ?=

COMMIT ?= $(shell git describe --always --dirty --abbrev=12 --exclude='*' 2>/dev/null)

.PHONY: build run demo install install-service uninstall deb test test-long test-race test-arm64 test-c test-newest-rocksdb test-image lint bench clean packages

build: packages
	$(GO) build -buildvcs=false -ldflags '-X main.commit=$(COMMIT)' -o bin/electrod ./cmd/electrod

# After `make build` this is up to date, so `sudo make install` needs no Go.
bin/electrod: go.mod $(shell find cmd electrum fetch internal node query server store sync -type f)
	$(MAKE) build

install: bin/electrod
	scripts/install program '$(PREFIX)' '$(DESTDIR)'

install-service: install
	scripts/install service '$(PREFIX)' '$(DESTDIR)'

uninstall:
	scripts/install remove '$(PREFIX)' '$(DESTDIR)'

deb: build
	scripts/build-deb

run: build
	bin/electrod serve --config $(CONFIG) $(ARGS)

demo: build
	$(GO) build -o bin/demo ./cmd/demo
	bin/demo -electrod bin/electrod $(ARGS)

# The slowest packages are named first, so that they do not run alone at the end.
test: packages
	scripts/with-test-peers $(GO) test -p 3 -parallel 3 -timeout 30m ./tests/... ./cmd/... ./... $(ARGS)

test-long:
	LONG=1 $(MAKE) test

test-race: packages
	scripts/with-test-peers $(GO) test -race -short -timeout 30m $(PACKAGES) $(ARGS)

# The hashing kernels for Arm. This needs no C compiler.
test-arm64:
	@scripts/need-packages qemu-user
	EXPECT_PATHS=NEON,SHA2 CGO_ENABLED=0 GOARCH=arm64 go test -exec qemu-aarch64 ./internal/lanes

# The C of the scan for silent payments: its bounds, the sanitizers, constant time, and Arm.
test-c: packages
	@scripts/need-packages valgrind qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
	CGO_CFLAGS='-DCHECK_BOUNDS -fsanitize=undefined -fno-sanitize-recover=all' CGO_LDFLAGS=-fsanitize=undefined \
		$(GO) test -asan -short ./internal/silent
	scripts/check-curve-code

test-newest-rocksdb: packages
	scripts/with-newest-rocksdb $(GO) run ./cmd/electrod version
	scripts/with-newest-rocksdb scripts/with-test-peers $(GO) test -short ./store/... $(ARGS)
	scripts/with-newest-rocksdb scripts/with-test-peers $(GO) test -run 'ReleasedFormat' ./tests/e2e $(ARGS)

# As root. It needs no Docker and no registry.
BUILDAH := BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker
test-image: packages
	$(BUILDAH) scripts/build-local-image electrod-test $(ARCH)
	$(BUILDAH) IMAGE=electrod-test scripts/with-test-peers $(GO) test -count 1 -v -run TheImage ./tests/e2e

lint: packages $(LINT)
	@scripts/need-packages shellcheck
	shellcheck .ci/run scripts/* deploy/debian/p* deploy/umbrel/exports.sh deploy/umbrel/hooks/*
	@command -v npx >/dev/null || scripts/need-packages npm
	npx --yes --package typescript@7.1.2 tsc --noEmit --allowJs --checkJs --strict --target esnext $(DASHBOARD)/*.js
	npx --yes oxlint@1.100.0 --deny-warnings $(DASHBOARD)
	$(GO) vet ./...
	scripts/with-rocksdb $(LINT) run

$(LINT):
	GOBIN=$(CURDIR)/.cache/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv .cache/bin/golangci-lint $@

bench: build
	$(GO) build -o bin/bench ./bench
	scripts/with-test-peers bin/bench $(ARGS)

packages:
	@scripts/need-packages g++ pkg-config librocksdb-dev libzmq3-dev libsecp256k1-dev

clean:
	rm -rf bin .cache
