package stream_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/stream"
)

// A messageScript is an input, and the calls that read it with their results.
type messageScript struct {
	input string
	steps []readStep
}

func (s *messageScript) add(input string, steps ...readStep) {
	s.input += input
	s.steps = append(s.steps, steps...)
}

const scriptMaxSize = 20

var errSyntax = new(json.SyntaxError)

// addGood adds a valid message of a random format.
func (s *messageScript) addGood(random *rand.Rand, id int) {
	text := fmt.Sprintf(`{"n":%d}`, id)
	switch random.IntN(7) {
	case 0:
		s.add(text+"\r\n", readStep{readLine, text})
	case 1:
		s.add(framed(text), readStep{readFrame, text})
	case 2:
		s.add(text+";", readStep{readUntil(';'), text + ";"})
	case 3:
		s.add(text+" ", readStep{readToken(bufio.ScanWords), text})
	case 4:
		s.add(text+"\n", readStep{readMethods["Lines"].read, text})
	case 5:
		s.add(framed(text), readStep{readMethods["Frames"].read, text})
	default:
		s.add(text, readStep{readJSON, text})
	}
}

// addBad adds a message that is refused, and sometimes calls that read part of it.
func (s *messageScript) addBad(random *rand.Rand) {
	long := strings.Repeat("x", scriptMaxSize+1+random.IntN(100))
	tooLong := func(read readFunc) readStep { return readStep{read, stream.ErrTooLong} }
	part := 1 + random.IntN(scriptMaxSize)
	switch random.IntN(13) {
	case 0:
		s.add(long+";\r\n", tooLong(readLine))
	case 1:
		s.add(long+"\n", tooLong(readLine), readStep{readPeek(1), "x"}, readStep{readFull(part), long[:part]})
	case 2:
		s.add(framed("\n;"+long), tooLong(readFrame))
	case 3:
		s.add(framed(long), tooLong(readFrame), readStep{readFull(5), framed(long)[:5]})
	case 4:
		s.add(long+"\n;", tooLong(readUntil(';')))
	case 5:
		s.add(long+"\n", tooLong(readToken(bufio.ScanLines)), tooLong(readLine))
	case 6: // the documented recovery
		s.add(`{"pad":"`+long+"\"}\n", tooLong(readJSON), tooLong(readLine))
	case 7:
		s.add("{oops\n", readStep{readJSON, errSyntax}, readStep{readLine, "{oops"})
	case 8:
		s.add("{oops"+long+"\n", readStep{readJSON, errSyntax}, tooLong(readLine))
	case 9:
		s.add("{oops"+long+"\n1 ", readStep{readJSON, errSyntax}, readStep{readJSON, "1"}, readStep{readFull(1), " "})
	case 10:
		s.add("{\n \"a\": [\n  \""+long+"}\\\"\"\n ]\n};", tooLong(readJSON), readStep{readUntil(';'), ";"})
	case 11: // too long, and cut short in a string or between two members
		s.add(`{"a":"`+long+[]string{"", `"`, `" oops`}[random.IntN(3)]+"\n{}", tooLong(readJSON), readStep{readJSON, "{}"})
	default:
		s.add(`["`+long+`"]`+framed("ok"), tooLong(readJSON), readStep{readFrame, "ok"})
	}
}

func TestAnyMixOfReadsSkipsExactlyTheBadMessages(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var script messageScript
		for id := range 20 {
			if random.IntN(2) == 0 {
				script.addBad(random)
			} else {
				script.addGood(random, id)
			}
		}
		script.add("", readStep{readLine, io.EOF})

		largest := 1 << random.IntN(10)
		src := &cancelingReader{
			src:     strings.NewReader(script.input),
			size:    func() int { return 1 + random.IntN(largest) },
			cancels: func() bool { return random.IntN(3) == 0 },
		}
		r := readerOf(t, src, stream.MaxSize(scriptMaxSize))
		for i, step := range script.steps {
			var got string
			err := src.retry(t, func(ctx context.Context) (err error) { got, err = step.read(ctx, r); return err })
			where := fmt.Sprintf("seed %d, step %d", seed, i)
			switch want := step.want.(type) {
			case string:
				require.NoError(t, err, where)
				require.Equal(t, want, got, where)
			case *json.SyntaxError:
				require.ErrorAs(t, err, &want, where)
			case error:
				require.ErrorIs(t, err, want, where)
			}
		}
	}
}

func TestTheEndOfTheSourceWithinARejectedMessage(t *testing.T) {
	for _, c := range []struct {
		input          string
		read           readFunc
		requireNewline bool
		want           error
	}{
		{"123456", readJSON, false, io.EOF},
		{"123456", readJSON, true, io.ErrUnexpectedEOF},
		{`"12345`, readJSON, false, io.ErrUnexpectedEOF},
		{"123456", readUntil(';'), false, io.ErrUnexpectedEOF},
	} {
		opts := []stream.Option{stream.MaxSize(4)}
		if c.requireNewline {
			opts = append(opts, stream.RequireNewline())
		}
		r := readerOf(t, strings.NewReader(c.input), opts...)
		readStep{c.read, stream.ErrTooLong}.check(t, r)
		readStep{c.read, c.want}.check(t, r)
	}
}

func TestReadFinishesASkipThatWasInterrupted(t *testing.T) {
	r := readerOf(t, scriptedReader("123456", errBroken, "78\nok"), stream.MaxSize(4))
	readStep{readLine, stream.ErrTooLong}.check(t, r)
	readStep{readLine, errBroken}.check(t, r)
	readStep{readAll, "ok"}.check(t, r)
}

func TestReadJSONStartsAfreshWhereTheCallerHasMoved(t *testing.T) {
	r := readerOf(t, strings.NewReader("[11,22,33]"), stream.MaxSize(4))
	for _, step := range []readStep{{readJSON, stream.ErrTooLong}, {readFull(1), "["}, {readJSON, "11"}} {
		step.check(t, r)
	}
}

func TestReadJSONSkipsOnlyALeadingByteOrderMark(t *testing.T) {
	r := readerOf(t, scriptedReader("\xef", errBroken, "\xbb", errBroken, "\xbf{}\n\ufeff{}"))
	for _, want := range []any{errBroken, errBroken, "{}"} {
		readStep{readJSON, want}.check(t, r)
	}
	require.ErrorAs(t, r.ReadJSON(t.Context(), new(any)), new(*json.SyntaxError))

	r = readerOf(t, strings.NewReader("a\n\ufeff{}"))
	readStep{readPeek(1), "a"}.check(t, r)
	readStep{readLine, "a"}.check(t, r)
	require.ErrorAs(t, r.ReadJSON(t.Context(), new(any)), new(*json.SyntaxError))
}

func TestRequireNewlineRefusesALastBareNumber(t *testing.T) {
	r := readerOf(t, strings.NewReader("1000\n10"), stream.RequireNewline())
	readStep{readJSON, "1000"}.check(t, r)
	readStep{readJSON, io.ErrUnexpectedEOF}.check(t, r)
}
