package testutil_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

// verdict returns the message with which fn fails, or "".
func verdict(t *testing.T, fn testutil.Scenario) string {
	t.Helper()
	report := testutil.Survey(t, func(t testing.TB, ctx context.Context) {
		fn(t, t.Context())
		testutil.Point(ctx)
	}, testutil.MaxRuns(1))
	if len(report.Failures) == 0 {
		return ""
	}
	return report.Failures[0].Message
}

func TestChunksDeliversEachChunkAfterAPause(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		r, start, buf := testutil.Chunks(ctx, "abc", "", "d"), time.Now(), make([]byte, 2)
		for _, want := range []string{"ab", "c", "", "d"} {
			n, err := r.Read(buf)
			require.NoError(t, err)
			assert.Equal(t, want, string(buf[:n]))
		}
		_, err := r.Read(buf)
		assert.Equal(t, io.EOF, err)
		assert.Equal(t, 4*time.Millisecond, time.Since(start))
		assert.NoError(t, iotest.TestReader(testutil.Chunks(ctx, "hello, ", "wörld"), []byte("hello, wörld")))
	})
}

func TestChunksGoesOnAfterACancelInEachGap(t *testing.T) {
	site := line(2)
	report := testutil.Survey(t, func(t testing.TB, ctx context.Context) {
		r := testutil.Chunks(ctx, "a", "b")
		if all, err := io.ReadAll(r); err == nil && string(all) == "ab" {
			noticeCancel(t, ctx)
		}
	})
	assert.Equal(t, []string{site}, report.Sites)
	assert.Len(t, report.Failures, 6)
}

func TestClosingChunksInterruptsARead(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		r := testutil.Chunks(ctx, "a")
		time.AfterFunc(time.Microsecond, func() { assert.NoError(t, r.Close()) })
		_, err := io.ReadAll(r)
		assert.ErrorIs(t, err, io.ErrClosedPipe)
		assert.NoError(t, r.Close())
	})
}

func TestLedgerChecksThatEachOpenHasOneClose(t *testing.T) {
	opened := line(6)
	for want, use := range map[string]func(*testutil.Ledger[string]){
		"": func(l *testutil.Ledger[string]) {
			l.Close(l.Open("a"))
			time.AfterFunc(time.Second, func() { l.Close(l.Open("a")) })
		},
		`"a" was opened at ` + opened + " and never closed": func(l *testutil.Ledger[string]) { l.Open("a") },
		`"a" was closed twice`:                              func(l *testutil.Ledger[string]) { l.Close(l.Open("a")); l.Close("a") },
		`"a" was closed, but never opened`:                  func(l *testutil.Ledger[string]) { l.Close("a") },
	} {
		got := verdict(t, func(t testing.TB, _ context.Context) { use(testutil.NewLedger[string](t)) })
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
	out := failing(t, func() { testutil.NewLedger[int](t).Open(7) })
	assert.Contains(t, out, "7 was opened at helpers_test.go")
}

func TestResumesPassesAReaderThatLosesNothing(t *testing.T) {
	want := [][]byte{[]byte("one"), []byte("two")}
	testutil.Resumes(t, want, func(t testing.TB, ctx context.Context) future.Func[[]byte] {
		r := stream.NewReader(testutil.Chunks(ctx, "on", "e\r\ntw", "o"))
		t.Cleanup(func() { assert.NoError(t, r.Close()) })
		return r.ReadLine
	})
}

func TestResumesCatchesASequenceThatBreaks(t *testing.T) {
	for name, c := range map[string]struct {
		text, want string
	}{
		"lost":  {"a\nb\n", `value 1 of 2 is "b\n", want "a\n"`},
		"short": {"a\n", `got io.EOF after 1 of 2 values, want "b\n"`},
		"long":  {"a\nb\nc\n", `got "c\n" after all 2 values, want io.EOF`},
	} {
		t.Run(name, func(t *testing.T) {
			out := failing(t, func() {
				testutil.Resumes(t, []string{"a\n", "b\n"}, func(_ testing.TB, ctx context.Context) future.Func[string] {
					r := bufio.NewReader(testutil.Chunks(ctx, c.text))
					return func(ctx context.Context) (string, error) {
						text, err := r.ReadString('\n')
						if err == nil {
							err = cancel.Check(ctx) // too late
						}
						return text, err
					}
				})
			})
			assert.Contains(t, out, c.want)
		})
	}
}

func TestResumesTellsApartValuesThatPrintAlike(t *testing.T) {
	out := failing(t, func() {
		testutil.Resumes(t, [][]byte{{}}, func(testing.TB, context.Context) func(context.Context) ([]byte, error) {
			return func(context.Context) ([]byte, error) { return nil, nil }
		})
	})
	assert.Contains(t, out, "is []byte(nil), want []byte{}")
}

func TestPendingAndReadyLetEverythingSettleFirst(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		start, feed := time.Now(), make(chan int)
		s := stream.Map(ctx, stream.FromChan(feed), 1, func(_ context.Context, n int) (int, error) { return 2 * n, nil })
		defer s.Close()
		testutil.Pending(t, s)
		go func() { feed <- 21 }()
		assert.Equal(t, 42, testutil.Ready(t, s))
		testutil.Pending(t, s)
		assert.Zero(t, time.Since(start))
	})
}

// A restless source always asks to be polled again.
type restless struct{}

func (restless) Poll() (int, <-chan struct{}, error) {
	again := make(chan struct{})
	close(again)
	return 0, again, nil
}

func TestPendingAndReadyCanFail(t *testing.T) {
	for want, check := range map[string]func(testing.TB, *future.Promise[int]){
		"want no result yet, but got 1": func(t testing.TB, p *future.Promise[int]) { go p.Resolve(1); testutil.Pending(t, p) },
		"there is none":                 func(t testing.TB, p *future.Promise[int]) { testutil.Ready(t, p) },
		"got the error: no":             func(t testing.TB, p *future.Promise[int]) { p.Reject(errors.New("no")); testutil.Ready(t, p) },
		"never settles":                 func(t testing.TB, _ *future.Promise[int]) { testutil.Pending(t, restless{}) },
	} {
		assert.Contains(t, verdict(t, func(t testing.TB, _ context.Context) { check(t, future.NewPromise[int]()) }), want)
	}
}

func TestPendingNeedsVirtualTime(t *testing.T) {
	out := failing(t, func() { testutil.Pending(t, restless{}) })
	assert.Contains(t, out, "need virtual time")
}
