package stream_test

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

func TestPipelineOverAReaderEndsOnlyOnAPermanentError(t *testing.T) {
	ctx := t.Context()
	src := io.MultiReader(strings.NewReader("a\nfar too long\nb\n"), iotest.ErrReader(errFailed))
	r := stream.NewReader(src, stream.MaxSize(4))
	defer r.Close()
	s := stream.Batch(stream.Merge(r.Lines()), 9, 0)
	defer s.Close()

	requireNext(t, ctx, s, []string{"a"})
	_, err := s.Next(ctx)
	assert.ErrorIs(t, err, stream.ErrTooLong)
	assert.Equal(t, []any{[]string{"b"}, errFailed}, remaining(ctx, s))
}

func TestPipelineOverAReaderWakesOnCloseAndLeavesItItsLines(t *testing.T) {
	type lines = *stream.Stream[string]
	for name, after := range map[string]func(lines) lines{
		"none":   func(s lines) lines { return s },
		"Filter": func(s lines) lines { return stream.Filter(s, keepAll) },
		"Merge":  func(s lines) lines { return stream.Merge(s) },
	} {
		for how, pull := range map[string]func(context.Context, lines) error{
			"Next": func(ctx context.Context, s lines) error { _, err := s.Next(ctx); return err },
			"select": func(ctx context.Context, s lines) error {
				return sel.Select(ctx, sel.On(s, func(_ string, err error) error { return err }))
			},
		} {
			runVirtual(t, name+"/"+how, func(t testing.TB, ctx context.Context) {
				pr, pw := io.Pipe()
				r := stream.NewReader(pr)
				defer r.Close()

				s := after(r.Lines())
				waiter := startAndWait(ctx, future.Void(func(ctx context.Context) error { return pull(ctx, s) }))
				assert.NoError(t, s.Close())
				assertTaskFails(t, waiter, stream.ErrClosed)

				s = after(r.Lines())
				soon, stop := context.WithTimeout(ctx, time.Second)
				defer stop()
				assert.ErrorIs(t, pull(soon, s), context.DeadlineExceeded)
				_, _ = io.WriteString(pw, "late\n")
				synctest.Wait()
				assert.NoError(t, s.Close())
				line, err := r.ReadLine(ctx)
				require.NoError(t, err)
				assert.Equal(t, "late", string(line))
			})
		}
	}
}

func TestPipelineOverAReaderResumesFromEveryAwaitPoint(t *testing.T) {
	testutil.Resumes(t, [][]string{{"one", "two"}, {"three"}}, func(t testing.TB, ctx context.Context) future.Func[[]string] {
		r := stream.NewReader(testutil.Chunks(ctx, "on", "e\r\ntwo\nth", "ree"))
		s := stream.Batch(r.Lines(), 2, time.Hour)
		t.Cleanup(func() {
			assert.NoError(t, s.Close())
			assert.NoError(t, r.Close())
		})
		return s.Next
	})
}
