package stream

import (
	"context"
	"encoding/json"
	"io"
	"reflect"

	"github.com/belay/belay/stream/internal/jsonscan"
)

// ReadJSON decodes the next JSON value into v, as a [json.Decoder] would. Values
// may be separated by any white space, and a UTF-8 byte order mark at the start of
// the source is skipped. A bare number is complete only once another byte follows
// it or, without [RequireNewline], the source ends.
//
// A value that does not fit v is consumed, and ReadJSON returns the error of
// [json.Unmarshal]. For a value longer than [MaxSize] it returns [ErrTooLong], and
// the next ReadJSON skips that value. For malformed input it returns a
// [*json.SyntaxError] as soon as the first bad byte arrives, and the next ReadJSON
// skips the rest of the line on which the value began.
//
// Those two errors consume only the white space before the value. So with one value
// to a line, a call of [Reader.ReadLine] also gets past the bad line, and no other:
// it returns that line, or ErrTooLong if the line is too long.
//
// # Cancel safety
//
// A canceled ReadJSON consumes no part of a value, and does not change v.
func (r *Reader) ReadJSON(ctx context.Context, v any) error {
	skip, parse := skipAll, r.parseJSON
	if target := reflect.ValueOf(v); target.Kind() != reflect.Pointer || target.IsNil() {
		skip = skipNothing
		parse = func([]byte) ([]byte, error) { return nil, &json.InvalidUnmarshalError{Type: reflect.TypeOf(v)} }
	}
	value, err := r.next(ctx, skip, parse)
	if err != nil {
		return err
	}
	return json.Unmarshal(value, v)
}

const byteOrderMark = "\ufeff"

func (r *Reader) parseJSON(data []byte) ([]byte, error) {
	if r.state.atStart {
		switch head := data[:min(len(data), len(byteOrderMark))]; {
		case string(head) == byteOrderMark:
			r.take(len(head))
			data = data[len(head):]
		case string(head) == byteOrderMark[:len(head)] && r.err != io.EOF:
			return nil, errNeedMore
		}
	}
	if r.state.json == nil {
		r.state.json = new(jsonscan.Scanner)
	}
	scan := r.state.json
	r.state.active = true
	scan.Scan(data)
	start, end := scan.Span()
	value := data[start:end]

	switch {
	case len(value) > r.opts.maxSize:
		r.take(start)
		return nil, r.rejectTooLong(rejectedMessage{reason: longJSON, json: new(jsonscan.Scanner)})
	case scan.Done() || r.endsWithoutNewline() && scan.IsWholeNumber():
		r.take(end)
		return value, nil
	case scan.Malformed():
		r.take(start)
		r.reject(rejectedMessage{reason: malformedJSON, delim: '\n'})
		return nil, json.Unmarshal(value, new(json.RawMessage)) // returns the usual SyntaxError
	case r.err == io.EOF || start > r.opts.maxSize: // endless white space must not fill the buffer
		r.take(start)
	}
	return nil, errNeedMore
}
