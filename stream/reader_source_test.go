package stream_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

var errBroken = errors.New("broken")

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// scriptedReader gives each string, with the error that follows it if one does, and
// then io.EOF.
func scriptedReader(script ...any) io.Reader {
	return readerFunc(func(p []byte) (n int, err error) {
		if len(script) == 0 {
			return 0, io.EOF
		}
		if data, ok := script[0].(string); ok {
			n, script = copy(p, data), script[1:]
		}
		if len(script) > 0 {
			if err, _ = script[0].(error); err != nil {
				script = script[1:]
			}
		}
		return n, err
	})
}

func TestReaderCopesWithAnySource(t *testing.T) {
	timeout := os.ErrDeadlineExceeded
	count := func(n int) io.Reader { return readerFunc(func([]byte) (int, error) { return n, nil }) }
	for name, c := range map[string]struct {
		src  io.Reader
		want []any
	}{
		"whole lines precede an error": {scriptedReader("a\nb\nc", errBroken, "d\n"), []any{"a", "b", errBroken, "cd", io.EOF}},
		"a timeout loses nothing":      {scriptedReader("a", timeout, timeout, "b", timeout), []any{timeout, timeout, timeout, "ab", io.EOF}},
		"a failure is no clean end":    {scriptedReader("a", errBroken), []any{errBroken, errBroken, errBroken}},
		"nor is a dead connection":     {scriptedReader("a", syscall.ETIMEDOUT), []any{syscall.ETIMEDOUT, syscall.ETIMEDOUT}},
		"a file grows":                 {scriptedReader("a\n", io.EOF, "b\n"), []any{"a", io.EOF, "b", io.EOF}},
		"a few empty reads":            {scriptedReader("a", "", "", "\n"), []any{"a", io.EOF}},
		"only empty reads":             {count(0), []any{io.ErrNoProgress, io.ErrNoProgress}},
	} {
		t.Run(name, func(t *testing.T) {
			r := readerOf(t, c.src)
			for _, want := range c.want {
				readStep{readLine, want}.check(t, r)
			}
		})
	}
	for _, n := range []int{-1, 1 << 30} {
		r := readerOf(t, io.MultiReader(count(n), strings.NewReader("a\n")))
		for range 2 {
			_, err := r.ReadLine(t.Context())
			require.ErrorContains(t, err, "impossible count")
		}
	}
}

func TestReaderTurnsGoexitInItsSourceIntoAnError(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		_, err := readerOf(t, readerFunc(func([]byte) (int, error) { runtime.Goexit(); return 0, nil })).ReadLine(ctx)
		require.ErrorContains(t, err, "Goexit")
	})
}

func TestReaderDoesNotHideAPanicInItsSource(t *testing.T) {
	if os.Getenv("BELAY_TEST_READ_PANIC") != "" {
		_, _ = stream.NewReader(readerFunc(func([]byte) (int, error) { panic("bad source") })).ReadLine(t.Context())
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "BELAY_TEST_READ_PANIC=1")
	out, err := cmd.CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(out), "panic: bad source")
}

func TestReaderStoresNothingOfAnOversizedMessage(t *testing.T) {
	const size = 32 << 20
	for name, c := range map[string]struct {
		head, filler, tail string
		read               readFunc
		want               []any
	}{
		"line":        {"", "x", "\nok\n", readLine, []any{stream.ErrTooLong, "ok"}},
		"frame":       {"\x02\x00\x00\x00", "x", framed("ok"), readFrame, []any{stream.ErrTooLong, "ok"}},
		"white space": {"", " ", "1", readJSON, []any{"1"}},
	} {
		t.Run(name, func(t *testing.T) {
			block := bytes.Repeat([]byte(c.filler), 64<<10)
			var r *stream.Reader
			filler := readerFunc(func(p []byte) (int, error) { return copy(p, block), nil })
			r = readerOf(t, io.MultiReader(strings.NewReader(c.head), io.LimitReader(filler, size), strings.NewReader(c.tail)), stream.MaxSize(100))
			allocated := bytesAllocated(func() {
				for _, want := range c.want {
					readStep{c.read, want}.check(t, r)
				}
			})
			require.Less(t, allocated, uint64(size/4))
		})
	}
}

func bytesAllocated(fn func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fn()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestReaderRejectsALongMessageWithoutWaitingForIt(t *testing.T) {
	testutil.Run(t, func(t testing.TB, _ context.Context) {
		stalled := func(data string) *stream.Reader {
			src, peer := io.Pipe()
			go func() { _, _ = io.WriteString(peer, data) }()
			return readerOf(t, src, stream.MaxSize(4))
		}
		readStep{readLine, stream.ErrTooLong}.check(t, stalled("12345"))
		readStep{readFrame, stream.ErrTooLong}.check(t, stalled("\x00\x00\x00\x05"))
		readStep{readJSON, stream.ErrTooLong}.check(t, stalled(`"1234`))
	})
}

func TestReadFrameDoesNotAllocateAClaimedLength(t *testing.T) {
	r := readerOf(t, strings.NewReader("\x00\x7f\xff\xffabc"))
	require.Less(t, bytesAllocated(func() { readStep{readFrame, io.ErrUnexpectedEOF}.check(t, r) }), uint64(1<<20))
}

func TestReaderAsksForLittleOnceTrafficStops(t *testing.T) {
	var asked []int
	src := strings.NewReader(strings.Repeat("x", 300<<10) + "\n")
	r := readerOf(t, readerFunc(func(p []byte) (int, error) { asked = append(asked, len(p)); return src.Read(p) }))
	_, err := r.ReadLine(t.Context())
	require.NoError(t, err)
	readStep{readLine, io.EOF}.check(t, r)
	require.Contains(t, asked, 64<<10)
	require.Equal(t, []int{2 << 10, 2 << 10}, []int{asked[0], asked[len(asked)-1]})
}

func TestReadTokenCopesWithAnySplitFunction(t *testing.T) {
	gives := func(advance int, token []byte, err error) readFunc {
		return readToken(func([]byte, bool) (int, []byte, error) { return advance, token, err })
	}
	r := readerOf(t, strings.NewReader("abcdef"), stream.MaxSize(10))
	for _, step := range []readStep{
		{gives(-1, nil, nil), bufio.ErrNegativeAdvance},
		{gives(7, nil, nil), bufio.ErrAdvanceTooFar},
		{gives(1, []byte("a"), errBroken), errBroken},
		{gives(0, nil, nil), io.ErrUnexpectedEOF},
		{readPeek(6), "abcdef"},
		{gives(1, []byte("a"), bufio.ErrFinalToken), "a"},
		{readToken(bufio.ScanBytes), io.EOF},
		{readFull(1), "b"},
		{gives(0, nil, bufio.ErrFinalToken), io.EOF},
		{readFull(1), "c"},
		{gives(1, make([]byte, 11), nil), stream.ErrTooLong},
	} {
		step.check(t, r)
	}
	for range 100 {
		readStep{gives(0, []byte{}, nil), ""}.check(t, r)
	}
	readStep{gives(0, []byte{}, nil), io.ErrNoProgress}.check(t, r)
	readStep{readToken(bufio.ScanBytes), "e"}.check(t, r)
}

func TestReadTokenSplitsAgainAfterASkipAndIsToldOnlyOfTheTrueEnd(t *testing.T) {
	split := readToken(func(data []byte, atEOF bool) (int, []byte, error) {
		require.False(t, atEOF)
		if data[0] == '#' {
			return 1, nil, nil
		}
		return bufio.ScanLines(data, atEOF)
	})
	r := readerOf(t, scriptedReader("##a\nb", errBroken))
	readStep{split, "a"}.check(t, r)
	readStep{split, errBroken}.check(t, r)
}
