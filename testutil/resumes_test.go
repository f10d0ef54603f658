package testutil_test

import (
	"bufio"
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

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
			out := failsInChild(t, func() {
				testutil.Resumes(t, []string{"a\n", "b\n"}, func(_ testing.TB, ctx context.Context) future.Func[string] {
					r := bufio.NewReader(testutil.Chunks(ctx, c.text))
					return func(ctx context.Context) (string, error) {
						text, err := r.ReadString('\n')
						if err == nil {
							err = cancel.Check(ctx) // the bug: the line has already been consumed
						}
						return text, err
					}
				})
			})
			assert.Contains(t, out, c.want)
		})
	}
}

func TestResumesTellsApartValuesThatPrintTheSame(t *testing.T) {
	out := failsInChild(t, func() {
		testutil.Resumes(t, [][]byte{{}}, func(testing.TB, context.Context) func(context.Context) ([]byte, error) {
			return func(context.Context) ([]byte, error) { return nil, nil }
		})
	})
	assert.Contains(t, out, "is []byte(nil), want []byte{}")
}
