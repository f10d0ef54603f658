package testutil_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/testutil"
)

func TestLedgerChecksThatEachOpenHasOneClose(t *testing.T) {
	opened := siteBelow(6)
	for want, use := range map[string]func(*testutil.Ledger[string]){
		"": func(l *testutil.Ledger[string]) {
			l.Close(l.Open("a"))
			time.AfterFunc(time.Second, func() { l.Close(l.Open("a")) })
		},
		`"a" was opened at ` + opened + " and never closed": func(l *testutil.Ledger[string]) { l.Open("a") },
		`"a" was closed twice`:                              func(l *testutil.Ledger[string]) { l.Close(l.Open("a")); l.Close("a") },
		`"a" was closed, but never opened`:                  func(l *testutil.Ledger[string]) { l.Close("a") },
	} {
		got := failureMessage(t, func(t testing.TB, _ context.Context) { use(testutil.NewLedger[string](t)) })
		assert.Contains(t, got, want)
		assert.Equal(t, want == "", got == "", got)
	}
}

func TestLedgerWaitsForALateClose(t *testing.T) {
	testutil.Run(t, func(t testing.TB, _ context.Context) {
		ledger := testutil.NewLedger[int](t)
		v := ledger.Open(7)
		time.AfterFunc(time.Second, func() { ledger.Close(v) })
		assert.Equal(t, 7, v)
	})
}

func TestLedgerWorksOutsideAScenario(t *testing.T) {
	out := failsInChild(t, func() { testutil.NewLedger[int](t).Open(7) })
	assert.Contains(t, out, "7 was opened at ledger_test.go")
}
