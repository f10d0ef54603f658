version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        - (io.Closer).Close
    misspell:
      locale: US
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: indent-error-flow
        - name: receiver-naming
        - name: superfluous-else
        - name: var-naming
    testifylint:
      disable:
        - require-error
    # The layout of docs/architecture.md. Each list is all that the package may import.
    depguard:
      rules:
        core:
          list-mode: strict
          files:
            - "**/internal/arg/*.go"
            - "**/internal/await/*.go"
            - "**/internal/list/*.go"
            - "**/internal/registry/*.go"
            - "**/internal/stack/*.go"
            - "**/internal/task/*.go"
            - "**/internal/why/*.go"
            - "!$test"
          allow: [$gostd, github.com/belay/belay/internal]
        cancel:
          list-mode: strict
          files: ["**/cancel/*.go", "!$test"]
          allow: [$gostd, golang.org/x/sync, github.com/belay/belay/internal]
        future-and-select:
          list-mode: strict
          files: ["**/future/*.go", "**/select/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/belay/belay/internal
            - github.com/belay/belay/cancel
        stream:
          list-mode: strict
          files: ["**/stream/*.go", "**/stream/internal/**/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/belay/belay/internal
            - github.com/belay/belay/cancel
            - github.com/belay/belay/future
            - github.com/belay/belay/select
            - github.com/belay/belay/stream/internal
        pool-and-middleware:
          list-mode: strict
          files: ["**/pool/*.go", "**/middleware/*.go", "**/middleware/web/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/belay/belay/internal
            - github.com/belay/belay/cancel
            - github.com/belay/belay/future
            - github.com/belay/belay/middleware
        inspect:
          list-mode: strict
          files: ["**/inspect/*.go", "!$test"]
          allow: [$gostd, github.com/belay/belay/internal]
        service:
          list-mode: strict
          files: ["**/service/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/belay/belay/internal
            - github.com/belay/belay/cancel
            - github.com/belay/belay/future
            - github.com/belay/belay/inspect
        audit:
          list-mode: strict
          files: ["**/audit/*.go", "**/audit/**/*.go", "!$test"]
          allow: [$gostd, golang.org/x/tools, github.com/belay/belay/audit, github.com/belay/belay/internal/ignore]
        no-unsafe:
          list-mode: lax
          deny:
            - pkg: unsafe
              desc: no gain is worth it
  exclusions:
    presets: [std-error-handling]
    rules:
      # Rule 5: a cause can be anything, so the end of a stream is compared, not matched.
      - linters: [errorlint]
        source: '[!=]= io\.EOF|case io\.EOF'

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

run:
  allow-parallel-runners: true
