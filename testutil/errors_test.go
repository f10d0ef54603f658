package testutil_test

import (
	"context"
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/await/errtest"
	"github.com/belay/belay/testutil"
)

// A failedSource always has its error as its result.
type failedSource struct{ err error }

func (s failedSource) Poll() (int, <-chan struct{}, error) { return 0, nil, s.err }

func TestAnyErrorValueIsReported(t *testing.T) {
	for name, unusual := range errtest.Unusual() {
		t.Run(name, func(t *testing.T) {
			text := fmt.Sprint(unusual)
			assert.Contains(t, failureMessage(t, func(testing.TB, context.Context) { panic(unusual) }), "panic: "+text)
			assert.Contains(t, failureMessage(t, func(t testing.TB, _ context.Context) {
				t.Cleanup(func() { panic(unusual) })
			}), "panic: "+text)
			assert.Contains(t, failureMessage(t, func(t testing.TB, _ context.Context) {
				testutil.Ready(t, failedSource{unusual})
			}), "got the error: "+text)
			assert.Contains(t, failureMessage(t, func(t testing.TB, _ context.Context) {
				testutil.Pending(t, failedSource{unusual})
			}), "got the error: "+text)
		})
	}
}

func TestADialAcceptsAnyCause(t *testing.T) {
	l, dial := testutil.NewListener()
	defer l.Close()
	for name, cause := range errtest.Unusual() {
		ctx, stop := context.WithCancelCause(t.Context())
		stop(cause)
		_, err := dial(ctx)
		require.ErrorIs(t, err, context.Canceled, name)
	}
}

func TestResumesReportsANilPointerAsAnError(t *testing.T) {
	out := failsInChild(t, func() {
		testutil.Resumes(t, nil, func(testing.TB, context.Context) future.Func[int] {
			return func(context.Context) (int, error) { return 0, (*fs.PathError)(nil) }
		})
	})
	assert.Contains(t, out, "got an error after 0 of 0 values: <nil>")
}

func TestLedgerRejectsAValueThatCannotBeCompared(t *testing.T) {
	type holder struct{ value any }
	for name, use := range map[string]func(*testutil.Ledger[holder], holder){
		"Open":  func(l *testutil.Ledger[holder], v holder) { l.Open(v) },
		"Close": (*testutil.Ledger[holder]).Close,
	} {
		message := failureMessage(t, func(t testing.TB, _ context.Context) {
			l := testutil.NewLedger[holder](t)
			l.Close(l.Open(holder{nil}))
			use(l, holder{[]int{1}})
		})
		assert.Regexp(t, `^errors_test.go:\d+: a Ledger cannot track a value of type testutil_test.holder[^\n]*$`, message, name)
	}
}
