package stream

import (
	"context"
	"encoding/json"
	"io"
	"reflect"
)

// ReadJSON decodes the next JSON value into v, as a [json.Decoder] would. Values
// may be separated by any white space. A bare number is complete only once a byte
// or the end of the source follows it.
//
// A value that does not fit v is consumed, and gives the error of
// [json.Unmarshal]. Malformed input gives a [*json.SyntaxError] at the first bad
// byte, and a value longer than [MaxSize] gives [ErrTooLong]. Those two consume
// only the white space before the value, so with one value to a line,
// [Reader.ReadLine] gets past it.
//
// # Cancel safety
//
// A canceled ReadJSON consumes no part of a value, and leaves v alone.
func (r *Reader) ReadJSON(ctx context.Context, v any) error {
	value, err := r.next(ctx, func(data []byte) ([]byte, error) {
		if target := reflect.ValueOf(v); target.Kind() != reflect.Pointer || target.IsNil() {
			return nil, &json.InvalidUnmarshalError{Type: reflect.TypeOf(v)}
		}
		return r.parseJSON(data)
	})
	if err != nil {
		return err
	}
	return json.Unmarshal(value, v)
}

func (r *Reader) parseJSON(data []byte) ([]byte, error) {
	if r.marks.json == nil {
		r.marks.json = new(jsonScan)
	}
	scan, atEOF := r.marks.json, r.err == io.EOF
	r.marks.set = true
	scan.advance(data)
	space, value := scan.space, data[scan.space:scan.pos]

	var err error
	switch {
	case len(value) > r.opts.maxSize:
		err = r.opts.tooLong()
	case scan.state == jsonDone || atEOF && scan.isWholeNumber():
		r.take(scan.pos)
		return value, nil
	case scan.state == jsonBad:
		err = json.Unmarshal(value, new(json.RawMessage)) // for the standard error
	case atEOF || space > r.opts.maxSize:
		err = errNeedMore // endless white space must not fill the buffer
	default:
		return nil, errNeedMore
	}
	r.take(space)
	return nil, err
}
