package testutil

import (
	"context"
	"io"
	"reflect"
	"testing"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/explorer"
)

// Resumes checks that a sequence loses no value when it is canceled. It uses
// [Explore] on a scenario that calls open, and then calls next repeatedly. When
// next returns the cancellation error, the scenario repeats the call with
// t.Context(), and uses that context from then on. In every run, next must return
// exactly the values in want, and then [io.EOF].
//
// The ctx that open gets is the one that is canceled. Pass it to [Chunks], and
// pass t.Context() to anything that must keep working after the cancel.
//
// Each value is compared with [reflect.DeepEqual] before next is called again, so
// next may reuse its memory.
//
// If t, or a test of which it is a subtest, has called [NewProxy], then Resumes
// explores [Through] each such proxy, and so in real time.
func Resumes[T any](t *testing.T, want []T, open func(t testing.TB, ctx context.Context) (next future.Func[T])) {
	t.Helper()
	arg.NotNil("testutil.Resumes", "open", open == nil)
	scenario := func(t testing.TB, ctx context.Context) {
		next := open(t, ctx)
		arg.NotNil("testutil.Resumes", "next", next == nil)
		for i := 0; ; i++ {
			got, err := next(ctx)
			if await.Is(err, context.Canceled) && context.Cause(ctx) != nil {
				ctx = t.Context()
				got, err = next(ctx)
			}
			switch {
			case err == io.EOF && i == len(want):
				return
			case err == io.EOF:
				t.Fatalf("got io.EOF after %d of %d values, want %s", i, len(want), formatValue(want[i]))
			case err != nil:
				t.Fatalf("got an error after %d of %d values: %v", i, len(want), err)
			case i == len(want):
				t.Fatalf("got %s after all %d values, want io.EOF", formatValue(got), len(want))
			case !reflect.DeepEqual(got, want[i]):
				t.Fatalf("value %d of %d %s", i+1, len(want), formatMismatch(got, want[i]))
			}
		}
	}
	checkScenario("testutil.Resumes", scenario)
	explorer.Explore(t, scenario, newConfig("testutil.Resumes", openProxies.optionsFor(t)))
}
