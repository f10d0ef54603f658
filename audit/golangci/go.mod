// This is a module of its own so that Belay need not depend on golangci-lint.
// It names no version of Belay: go.work supplies it here, and the user's
// .custom-gcl.yml in a build of golangci-lint. So do not run "go mod tidy" on it.
module github.com/belay/belay/audit/golangci

go 1.26.0

require (
	github.com/golangci/plugin-module-register v0.1.2
	golang.org/x/tools v0.53.0
)
