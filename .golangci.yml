version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, intrange, lll, misspell, nilerr, revive, unconvert, unparam, wastedassign]
  settings:
    lll: {line-length: 120, tab-width: 1}
    errcheck:
      # Closing what was only read, or what has already failed.
      exclude-functions: ["(io.Closer).Close", "(*os.File).Close", "(net.Conn).Close", "(net.Listener).Close", "(*crypto/tls.Conn).Close"]
    # Imports run one way. Every rule that matches a file applies, and tests, with querytest, may import what they need.
    depguard:
      rules:
        testkit:
          files: ["$all", "!$test", "!${config-path}/internal/testkit/**", "!**/querytest/**", "!${config-path}/bench/**", "!${config-path}/cmd/demo/**"]
          deny: [{pkg: electrod/internal/testkit, desc: "only tests, the benchmark and the demo use the test kit"}]
        querytest:
          files: ["$all", "!$test"]
          deny: [{pkg: electrod/query/querytest, desc: "only tests use it"}]
        internal:
          files: ["${config-path}/internal/**", "!$test"]
          allow: [electrod/internal]
          list-mode: lax
          deny: &the-rest [{pkg: electrod/, desc: "imports run one way; see docs/architecture.md"}]
        node:
          files: ["${config-path}/node/**", "!$test"]
          allow: [electrod/internal, electrod/node]
          list-mode: lax
          deny: *the-rest
        one-node:
          files: ["${config-path}/node/*.go", "!$test"]
          allow: [electrod/internal]
          list-mode: lax
          deny: *the-rest
        parts:
          files: ["${config-path}/cmd/electrod/internal/**", "!**/daemon/**", "!$test"]
          deny: [{pkg: electrod/cmd/electrod/internal/daemon, desc: "the daemon only wires the parts, and none of them knows it"}]
        store:
          files: ["${config-path}/store/**", "!$test"]
          allow: [electrod/internal, electrod/store]
          list-mode: lax
          deny: *the-rest
        fetch:
          files: ["${config-path}/fetch/**", "!$test"]
          allow: [electrod/internal, electrod/node, electrod/fetch]
          list-mode: lax
          deny: *the-rest
        sync:
          files: ["${config-path}/sync/**", "!$test"]
          allow: [electrod/internal, electrod/node, electrod/fetch, electrod/store, electrod/sync]
          list-mode: lax
          deny: *the-rest
        query:
          files: ["${config-path}/query/**", "!$test", "!**/querytest/**"]
          allow: [electrod/internal, electrod/node, electrod/fetch, electrod/store, electrod/sync/view, electrod/sync/mempool, electrod/query]
          list-mode: lax
          deny: *the-rest
        electrum:
          files: ["${config-path}/electrum/**", "!$test"]
          allow: [electrod/internal, electrod/query, electrod/electrum]
          list-mode: lax
          deny: *the-rest
        limits:
          files: ["${config-path}/server/limits/**", "!$test"]
          allow: [electrod/internal, electrod/server/limits]
          list-mode: lax
          deny: *the-rest
        discovery:
          files: ["${config-path}/server/discovery/**", "!$test"]
          allow: [electrod/internal]
          list-mode: lax
          deny: *the-rest
        server:
          files: ["${config-path}/server/*.go", "${config-path}/server/certs/**", "!$test"]
          allow: [electrod/internal, electrod/electrum, electrod/query, electrod/server/limits]
          list-mode: lax
          deny: *the-rest
        web:
          files: ["${config-path}/server/web/**", "!$test"]
          allow: [electrod/internal, electrod/query, electrod/server/limits, electrod/server/web]
          list-mode: lax
          deny: *the-rest
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [electrod]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
