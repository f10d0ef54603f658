package stream_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/stream"
)

const tooLongMarker = "<too long>"

// readAllInFragments reads input in random fragments, under random cancellations, up to
// the first error other than ErrTooLong.
func readAllInFragments(t *testing.T, input []byte, seed uint64, read readFunc, opts ...stream.Option) (messages []string, err error) {
	random := rand.New(rand.NewPCG(seed, 0))
	largest := 1 << random.IntN(13)
	src := &cancelingReader{
		src:     bytes.NewReader(input),
		size:    func() int { return random.IntN(largest + 1) },
		cancels: func() bool { return random.IntN(3) == 0 },
	}
	r := readerOf(t, src, append(opts, stream.BufferSize(1<<random.IntN(17)))...)
	for {
		var message string
		err := src.retry(t, func(ctx context.Context) (err error) { message, err = read(ctx, r); return err })
		if errors.Is(err, stream.ErrTooLong) {
			message = tooLongMarker
		} else if err != nil {
			return messages, err
		}
		messages = append(messages, message)
	}
}

func addSeeds(f *testing.F, inputs ...string) {
	for _, input := range inputs {
		for seed := range uint64(4) {
			f.Add([]byte(input), seed)
		}
	}
}

func scanAll(t *testing.T, input []byte, split bufio.SplitFunc, limit int) (tokens []string) {
	s := bufio.NewScanner(bytes.NewReader(input))
	s.Buffer(nil, len(input)+2)
	for s.Split(split); s.Scan(); {
		if len(s.Bytes()) > limit {
			tokens = append(tokens, tooLongMarker)
		} else {
			tokens = append(tokens, s.Text())
		}
	}
	require.NoError(t, s.Err())
	return tokens
}

var textSeeds = []string{"", "\n", "\r", "a\r\n\r\n\nb", "één  twee\u2003drie\xff\xe2\x80\n", "abc\r\r\n" + strings.Repeat("long ", 1000) + "\r\nz\n"}

func FuzzReadLineAgainstScanner(f *testing.F) {
	addSeeds(f, textSeeds...)
	f.Fuzz(func(t *testing.T, input []byte, seed uint64) {
		limit := []int{1, 3, 20, 8 << 20}[seed%4]
		got, err := readAllInFragments(t, input, seed, readLine, stream.MaxSize(limit))
		require.Equal(t, io.EOF, err)
		require.Equal(t, scanAll(t, input, bufio.ScanLines, limit), got)
	})
}

func FuzzReadTokenAgainstScanner(f *testing.F) {
	addSeeds(f, textSeeds...)
	f.Fuzz(func(t *testing.T, input []byte, seed uint64) {
		split := []bufio.SplitFunc{bufio.ScanWords, bufio.ScanLines, bufio.ScanRunes, bufio.ScanBytes}[seed%4]
		got, err := readAllInFragments(t, input, seed, readToken(split))
		require.Equal(t, io.EOF, err)
		require.Equal(t, scanAll(t, input, split, 8<<20), got)
	})
}

// jsonErrorKind describes err without the text of a syntax error, which differs
// between Decoder and Unmarshal, and between versions of Go.
func jsonErrorKind(err error) string {
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return "syntax error"
	}
	return fmt.Sprint(err)
}

func FuzzReadJSONAgainstDecoder(f *testing.F) {
	addSeeds(f, "", " \r\n\t", `{"a":[1,2.50,-0e+1,1E-2,{"b":null}],"":{}} [] "\u00e9\n\\\"" true false`, `01 1.5.2`, `12[1]"a""b"0`,
		`{"a" 1}`, `{"a":1,}`, `[1,]`, `[1}`, `{1}`, `]`, `"\x"`, `"\u12g4"`, "\"\n\"", `trUe`, `-`, `-a`, `1.`, `1.e`, `1e`, `1e+`, `1e+-`,
		`[1`, `{"a`, `nul`, "\ufeff{}", "\ufeff", "\xef\xbb", "\ufeff\ufeff1", " \ufeff1", `1 , 2`, `1e1e1`, `[0 0]`)
	f.Fuzz(func(t *testing.T, input []byte, seed uint64) {
		var want []string
		var raw json.RawMessage
		decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(input, []byte("\ufeff"))))
		wantErr := decoder.Decode(&raw)
		for ; wantErr == nil; wantErr = decoder.Decode(&raw) {
			want = append(want, string(raw))
		}
		got, err := readAllInFragments(t, input, seed, readJSON)
		require.Equal(t, want, got)
		require.Equal(t, jsonErrorKind(wantErr), jsonErrorKind(err))
	})
}

func FuzzReadFrameAgainstSlicing(f *testing.F) {
	addSeeds(f, "", "\x00", "\xff\xff\xff\xffabc", framed("", "a", strings.Repeat("b", 5000), "c")+"\x00\x00\x00\x02d")
	f.Fuzz(func(t *testing.T, input []byte, seed uint64) {
		limit := []int{1, 3, 20, 8 << 20}[seed%4]
		var want []string
		rest := input
		for len(rest) >= 4 {
			size := uint64(binary.BigEndian.Uint32(rest))
			whole := size <= uint64(len(rest)-4)
			if size > uint64(limit) {
				want = append(want, tooLongMarker)
			} else if whole {
				want = append(want, string(rest[4:4+size]))
			}
			if !whole {
				break
			}
			rest = rest[4+size:]
		}
		got, err := readAllInFragments(t, input, seed, readFrame, stream.MaxSize(limit))
		require.Equal(t, want, got)
		require.Equal(t, map[bool]error{true: io.EOF, false: io.ErrUnexpectedEOF}[len(rest) == 0], err)
	})
}

func TestReadJSONAgreesWithDecoderOnEveryShortInput(t *testing.T) {
	const alphabet, longest = `{}[]",:\ 01-.e`, 4
	var check func(input string)
	check = func(input string) {
		var want json.RawMessage
		wantErr := json.NewDecoder(strings.NewReader(input)).Decode(&want)
		r := stream.NewReader(strings.NewReader(input), stream.BufferSize(1))
		defer r.Close()
		if got, err := readJSON(t.Context(), r); got != string(want) || jsonErrorKind(err) != jsonErrorKind(wantErr) {
			t.Fatalf("%q gives %q and %v, not %q and %v", input, got, err, want, wantErr)
		}
		if len(input) < longest {
			for _, c := range alphabet {
				check(input + string(c))
			}
		}
	}
	check("")
}
