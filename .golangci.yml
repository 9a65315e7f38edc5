version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, intrange, lll, misspell, nilerr, revive, unconvert, unparam, wastedassign]
  settings:
    lll: {line-length: 120, tab-width: 1}
    errcheck:
      # Closing what was only read, or what has already failed.
      exclude-functions: ["(io.Closer).Close", "(*os.File).Close", "(net.Conn).Close", "(net.Listener).Close", "(*crypto/tls.Conn).Close"]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [electrod]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
