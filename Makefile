# Each target installs the system packages that it lacks, and says so first.
GO := scripts/with-rocksdb go
LINT_VERSION := v2.15.0
LINT := .cache/bin/golangci-lint-$(LINT_VERSION)

# ARGS is passed on: make run ARGS='--network signet'
ARGS ?=
CONFIG ?= config.toml

.PHONY: build run demo test test-race lint bench clean packages

build: packages
	$(GO) build -trimpath -o bin/electrod ./cmd/electrod

run: build
	bin/electrod serve --config $(CONFIG) $(ARGS)

demo: build
	$(GO) build -o bin/demo ./internal/demo
	bin/demo -electrod bin/electrod $(ARGS)

test: packages
	scripts/with-test-peers $(GO) test -timeout 15m ./... $(ARGS)

# The tests in which goroutines meet.
RACE_TESTS := Random|NoFalse|BadUnits|Oddities|Resumes|RecordsCome|Client|APing|Quotas|Throttled
test-race: packages
	scripts/with-test-peers $(GO) test -race -short -timeout 15m -run '$(RACE_TESTS)' ./tests/engine ./store ./sync/bulk/... $(ARGS)

lint: packages $(LINT)
	$(GO) vet ./...
	scripts/with-rocksdb $(LINT) run

$(LINT):
	GOBIN=$(CURDIR)/.cache/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv .cache/bin/golangci-lint $@

bench: build
	$(GO) build -o bin/bench ./bench
	scripts/with-test-peers bin/bench $(ARGS)

packages:
	@scripts/need-packages g++ pkg-config librocksdb-dev libzmq3-dev

clean:
	rm -rf bin .cache
