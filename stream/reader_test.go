package stream_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"math"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/stream"
)

// A readFunc is any method of a Reader, with its message as a string.
type readFunc func(context.Context, *stream.Reader) (string, error)

func readAsString(method func(*stream.Reader, context.Context) ([]byte, error)) readFunc {
	return func(ctx context.Context, r *stream.Reader) (string, error) {
		p, err := method(r, ctx)
		return string(p), err
	}
}

var (
	readLine  = readAsString((*stream.Reader).ReadLine)
	readFrame = readAsString((*stream.Reader).ReadFrame)
	readAll   = readAsString((*stream.Reader).ReadAll)
)

func readJSON(ctx context.Context, r *stream.Reader) (string, error) {
	var raw json.RawMessage
	err := r.ReadJSON(ctx, &raw)
	return string(raw), err
}

func readUntil(delim byte) readFunc {
	return readAsString(func(r *stream.Reader, ctx context.Context) ([]byte, error) { return r.ReadUntil(ctx, delim) })
}

func readToken(split bufio.SplitFunc) readFunc {
	return readAsString(func(r *stream.Reader, ctx context.Context) ([]byte, error) { return r.ReadToken(ctx, split) })
}

func readPeek(n int) readFunc {
	return readAsString(func(r *stream.Reader, ctx context.Context) ([]byte, error) { return r.Peek(ctx, n) })
}

func readFull(n int) readFunc {
	return func(ctx context.Context, r *stream.Reader) (string, error) {
		p := make([]byte, n)
		err := r.ReadFull(ctx, p)
		return strings.TrimRight(string(p), "\x00"), err
	}
}

func readSome(n int) readFunc {
	return func(ctx context.Context, r *stream.Reader) (string, error) {
		p := make([]byte, n)
		n, err := r.Read(ctx, p)
		return string(p[:n]), err
	}
}

func framed(bodies ...string) string {
	var p []byte
	for _, body := range bodies {
		p = append(binary.BigEndian.AppendUint32(p, uint32(len(body))), body...)
	}
	return string(p)
}

// A readStep is one call, and the message or the error that it must give.
type readStep struct {
	read readFunc
	want any
}

func (s readStep) check(t testing.TB, r *stream.Reader) {
	t.Helper()
	got, err := s.read(t.Context(), r)
	switch want := s.want.(type) {
	case string:
		require.NoError(t, err)
		require.Equal(t, want, got)
	case error:
		require.ErrorIs(t, err, want)
		require.Equal(t, want == io.EOF, err == io.EOF, "the end is io.EOF itself")
		require.Empty(t, got)
	}
}

// sourceMakers are the awkward ways in which the same bytes can arrive.
var sourceMakers = map[string]func(string) io.Reader{
	"strings.Reader": func(s string) io.Reader { return strings.NewReader(s) },
	"bytes.Buffer":   func(s string) io.Reader { return bytes.NewBufferString(s) },
	"one byte":       func(s string) io.Reader { return iotest.OneByteReader(strings.NewReader(s)) },
	"half":           func(s string) io.Reader { return iotest.HalfReader(strings.NewReader(s)) },
	"data with EOF":  func(s string) io.Reader { return iotest.DataErrReader(strings.NewReader(s)) },
}

func TestReaderGivesTheSameMessagesHoweverTheyArrive(t *testing.T) {
	var (
		eof, cut, long = io.EOF, io.ErrUnexpectedEOF, stream.ErrTooLong
		max4           = []stream.Option{stream.MaxSize(4)}
		strict         = []stream.Option{stream.MaxSize(4), stream.RequireNewline()}
		words, semi    = readToken(bufio.ScanWords), readUntil(';')
		big            = strings.Repeat("0123456789", 500)
	)
	type steps = []readStep
	for name, c := range map[string]struct {
		input string
		opts  []stream.Option
		steps steps
		left  string
	}{
		"nothing": {steps: steps{{readLine, eof}, {readFrame, eof}, {readJSON, eof}, {words, eof}, {semi, eof},
			{readFull(1), eof}, {readPeek(1), eof}, {readSome(1), eof}, {readAll, ""}, {readFull(0), ""}, {readSome(0), ""}, {readPeek(0), ""}}},
		"line endings": {input: "é\r\n\n\r\r\na\rb\nlast\r",
			steps: steps{{readLine, "é"}, {readLine, ""}, {readLine, "\r"}, {readLine, "a\rb"}, {readLine, "last"}, {readLine, eof}}},
		"longer than the buffer": {input: big + "\n" + framed(big), opts: []stream.Option{stream.MaxSize(math.MaxInt)},
			steps: steps{{readLine, big}, {readFrame, big}, {readFrame, eof}}},
		"line at the limit": {input: "1234\r\n12345\n1234\r\r\n123456789012\nok\n12345678", opts: max4,
			steps: steps{{readLine, "1234"}, {readLine, long}, {readLine, long}, {readLine, long}, {readLine, "ok"}, {readLine, long}, {readLine, eof}}},
		"line cut short":      {input: "a\nb", opts: strict, steps: steps{{readLine, "a"}, {readLine, cut}, {readLine, cut}}, left: "b"},
		"long line cut short": {input: "1234567", opts: strict, steps: steps{{readLine, long}, {readLine, cut}}},
		"long line read by hand": {input: "123456\na\n", opts: max4,
			steps: steps{{readLine, long}, {readFull(4), "1234"}, {readFull(3), "56\n"}, {readLine, "a"}}},
		"frames": {input: framed("", "1234", "12345", "ok"), opts: max4,
			steps: steps{{readFrame, ""}, {readFrame, "1234"}, {readFrame, long}, {readFrame, "ok"}, {readFrame, eof}}},
		"long frame partly read by hand": {input: framed("123456", "ok"), opts: max4,
			steps: steps{{readFrame, long}, {readFull(4), "\x00\x00\x00\x06"}, {readFull(2), "12"}, {readFrame, "ok"}}},
		"header cut short":     {input: "\x00\x00", steps: steps{{readFrame, cut}}, left: "\x00\x00"},
		"frame cut short":      {input: framed("abc")[:6], steps: steps{{readFrame, cut}}, left: framed("abc")[:6]},
		"long frame cut short": {input: "\xff\xff\xff\xffabc", steps: steps{{readFrame, long}, {readFrame, cut}}},
		"delimiters": {input: "1234;12345;ab", opts: max4,
			steps: steps{{semi, "1234;"}, {semi, long}, {readFull(1), "1"}, {semi, "2345;"}, {semi, cut}}, left: "ab"},
		"another delimiter after a search": {input: "a,b\nc", steps: steps{{semi, cut}, {readUntil(','), "a,"}, {semi, cut}, {readLine, "b"}}, left: "c"},
		"fixed sizes": {input: "abcde", opts: max4,
			steps: steps{{readPeek(5), long}, {readFull(5), long}, {readAll, long}, {readPeek(2), "ab"}, {readFull(3), "abc"},
				{readFull(3), cut}, {readPeek(3), cut}, {readAll, "de"}, {readSome(1), eof}}},
		"words":     {input: "  one\n\ttwo  ", steps: steps{{words, "one"}, {words, "two"}, {words, eof}}},
		"long word": {input: "1234 12345 ", opts: max4, steps: steps{{words, "1234"}, {words, long}, {readFull(1), "1"}, {words, "2345"}}},
		"JSON": {input: "{\"a\":[1,\"}\\\"\"]}\r\n-1.5e3 \"s\"truenull[] 7",
			steps: steps{{readJSON, `{"a":[1,"}\""]}`}, {readJSON, "-1.5e3"}, {readJSON, `"s"`}, {readJSON, "true"}, {readJSON, "null"}, {readJSON, "[]"}, {readJSON, "7"}, {readJSON, eof}}},
		"JSON cut short": {input: ` {"a":1`, steps: steps{{readJSON, cut}}, left: `{"a":1`},
		"JSON at the limit": {input: "            1234 \"12\"\n[123]\n1 ", opts: max4,
			steps: steps{{readJSON, "1234"}, {readJSON, `"12"`}, {readJSON, long}, {readLine, long}, {readLine, "1 "}}},
		"mixed": {input: "HEAD\r\n" + framed("body") + `{"a":1}x y;rest`,
			steps: steps{{readLine, "HEAD"}, {readFrame, "body"}, {readJSON, `{"a":1}`}, {words, "x"}, {semi, "y;"}, {readAll, "rest"}}},
	} {
		for maker, open := range sourceMakers {
			t.Run(name+"/"+maker, func(t *testing.T) {
				for _, size := range []int{1, 3, 64 << 10, math.MaxInt} {
					r := readerOf(t, open(c.input), append(c.opts[:len(c.opts):len(c.opts)], stream.BufferSize(size))...)
					for _, step := range c.steps {
						step.check(t, r)
					}
					if c.left != "" {
						require.Equal(t, c.left, string(r.Buffered()))
					}
				}
			})
		}
	}
}

func TestReaderBindPassesIotest(t *testing.T) {
	content := strings.Repeat("some content\n", 500)
	for name, open := range sourceMakers {
		require.NoError(t, iotest.TestReader(readerOf(t, open(content)).Bind(t.Context()), []byte(content)), name)
	}
}

func TestReaderResultsCannotBeAppendedOverUnreadBytes(t *testing.T) {
	ctx := t.Context()
	r := readerOf(t, strings.NewReader("a\nb\nc;"+framed("d")+"e end"))
	for _, read := range []func() ([]byte, error){
		func() ([]byte, error) { return r.ReadLine(ctx) },
		func() ([]byte, error) { return r.ReadLine(ctx) },
		func() ([]byte, error) { return r.Peek(ctx, 1) },
		func() ([]byte, error) { return r.ReadUntil(ctx, ';') },
		func() ([]byte, error) { return r.ReadFrame(ctx) },
		func() ([]byte, error) { return r.ReadToken(ctx, bufio.ScanWords) },
		func() ([]byte, error) { return r.Buffered(), nil },
	} {
		p, err := read()
		require.NoError(t, err)
		require.Len(t, p, cap(p))
	}
}

func TestReadLineDoesNotAllocate(t *testing.T) {
	r := readerOf(t, strings.NewReader(strings.Repeat("a line\n", 50_000)))
	ctx := t.Context()
	require.Zero(t, testing.AllocsPerRun(40_000, func() {
		if _, err := r.ReadLine(ctx); err != nil {
			t.Fatal(err)
		}
	}))
}

func TestReadJSONDistinguishesItsErrors(t *testing.T) {
	ctx := t.Context()
	src, peer := io.Pipe()
	r := readerOf(t, src)
	go func() { _, _ = io.WriteString(peer, "\"text\"\n1\n{oops\n2\n") }() // and then nothing

	var n int
	require.ErrorAs(t, r.ReadJSON(ctx, &n), new(*json.UnmarshalTypeError))
	for _, bad := range []any{nil, n, (*int)(nil)} {
		require.ErrorAs(t, r.ReadJSON(ctx, bad), new(*json.InvalidUnmarshalError))
	}
	require.NoError(t, r.ReadJSON(ctx, &n))
	require.Equal(t, 1, n, "the mistyped value was consumed, and no other")
	require.ErrorAs(t, r.ReadJSON(ctx, &n), new(*json.SyntaxError))
	readStep{readLine, "{oops"}.check(t, r)
	readStep{readJSON, "2"}.check(t, r)

	deep := readerOf(t, strings.NewReader(strings.Repeat("[", 10_001)))
	require.ErrorAs(t, deep.ReadJSON(ctx, new(any)), new(*json.SyntaxError))
}

func TestReaderAndWriterPanicOnMistakes(t *testing.T) {
	ctx, r := t.Context(), readerOf(t, strings.NewReader(""))
	for want, call := range map[string]func(){
		"stream.NewReader: src is nil":                          func() { stream.NewReader(nil) },
		"stream.NewWriter: dst is nil":                          func() { stream.NewWriter(nil) },
		"stream.NewWriter: an option is nil":                    func() { stream.NewWriter(io.Discard, nil) },
		"stream.NewListener: l is nil":                          func() { stream.NewListener(nil) },
		"stream.BufferSize: n must be positive, not 0":          func() { stream.BufferSize(0) },
		"stream.MaxSize: n must be positive, not -1":            func() { stream.MaxSize(-1) },
		"stream.Copy: w is nil":                                 func() { _, _ = stream.Copy(ctx, nil, r) },
		"stream.Reader.ReadToken: split is nil":                 func() { _, _ = r.ReadToken(ctx, nil) },
		"stream.Reader.Peek: n must not be negative, but is -1": func() { _, _ = r.Peek(ctx, -1) },
	} {
		require.PanicsWithValue(t, want, call)
	}
}
