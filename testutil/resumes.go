package testutil

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"testing"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/arg"
)

// Resumes checks that a sequence loses nothing to a cancel. It explores a
// scenario that calls open, and then next until the end. When next reports the
// cancel, it is called again, and from then on, under t.Context(). It must still
// yield exactly want, and then [io.EOF].
//
// open's ctx is the one that gets canceled, so give it to [Chunks], and give
// t.Context() to whatever must outlive the cancel. Each value is compared with
// [reflect.DeepEqual] before the next call, so next may reuse its memory.
func Resumes[T any](t *testing.T, want []T, open func(t testing.TB, ctx context.Context) (next future.Func[T])) {
	t.Helper()
	arg.NotNil("testutil.Resumes", "open", open == nil)
	explore(t, "Resumes", func(t testing.TB, ctx context.Context) {
		next := open(t, ctx)
		arg.NotNil("testutil.Resumes", "next", next == nil)
		for i := 0; ; i++ {
			got, err := next(ctx)
			if errors.Is(err, context.Canceled) && context.Cause(ctx) != nil {
				ctx = t.Context()
				got, err = next(ctx)
			}
			switch {
			case err == io.EOF && i == len(want):
				return
			case err == io.EOF:
				t.Fatalf("got io.EOF after %d of %d values, want %s", i, len(want), show(want[i]))
			case err != nil:
				t.Fatalf("got an error after %d of %d values: %v", i, len(want), err)
			case i == len(want):
				t.Fatalf("got %s after all %d values, want io.EOF", show(got), len(want))
			case !reflect.DeepEqual(got, want[i]):
				t.Fatalf("value %d of %d %s", i+1, len(want), difference(got, want[i]))
			}
		}
	}, nil).complain()
}

// difference falls back on Go's syntax for values that look the same, such as a
// nil and an empty slice, or long texts that differ only near the end.
func difference(got, want any) string {
	if show(got) == show(want) {
		return fmt.Sprintf("is %#v, want %#v", got, want)
	}
	return fmt.Sprintf("is %s, want %s", show(got), show(want))
}

// show prints a value, with text in quotes.
func show(v any) string {
	switch v.(type) {
	case string, []byte, []string:
		return fmt.Sprintf("%.200q", v)
	}
	return fmt.Sprintf("%+v", v)
}
