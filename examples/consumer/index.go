package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"

	"github.com/belay/belay/cancel"
)

// An index is a file with one record on each line, in JSON.
type index struct{ *os.File }

func openIndex(path string) (index, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return index{}, err
	}
	if err := endLine(f); err != nil {
		return index{}, errors.Join(err, f.Close())
	}
	return index{f}, nil
}

// endLine terminates a line that a crash cut short, which would corrupt the next record.
func endLine(f *os.File) error {
	info, err := f.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	last := make([]byte, 1)
	if _, err := f.ReadAt(last, info.Size()-1); err != nil || last[0] == '\n' {
		return err
	}
	_, err = f.WriteString("\n")
	return err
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
