package docs_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/stream"
)

func readRecords[T any](ctx context.Context, r *stream.Reader) (records []T, skipped int, _ error) {
	for {
		var record T
		err := r.ReadJSON(ctx, &record)
		_, malformed := errors.AsType[*json.SyntaxError](err)
		_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
		switch {
		case err == nil:
			records = append(records, record)
		case malformed, mistyped, errors.Is(err, stream.ErrTooLong):
			skipped++
		case err == io.EOF:
			return records, skipped, nil
		default:
			return records, skipped, err
		}
	}
}

func TestOnlyTheBadRecordsAreSkipped(t *testing.T) {
	input := "\ufeff1\r\n{oops\r\n2\r\n[0,0,0,0,0,0]\r\n3\r\n\"four\"\r\n5"
	r := stream.NewReader(strings.NewReader(input), stream.MaxSize(8))
	defer r.Close()
	records, skipped, err := readRecords[int](t.Context(), r)
	assert.NoError(t, err)
	assert.Equal(t, []int{1, 2, 3, 5}, records)
	assert.Equal(t, 3, skipped)
}
