package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"

	"github.com/belay/belay/cancel"
)

// An index is a file of records, a line of JSON each.
type index struct{ *os.File }

func openIndex(path string) (index, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	return index{f}, err
}

// write returns nil only once the batch is on disk, since the messages are
// deleted next.
func (x index) write(ctx context.Context, batch []record) error {
	if err := cancel.Check(ctx); err != nil {
		return err
	}
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, r := range batch {
		if err := encoder.Encode(r); err != nil {
			return err
		}
	}
	if _, err := lines.WriteTo(x); err != nil {
		return err
	}
	return x.Sync()
}
