package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay/cancel"
)

const pollEvery = 100 * time.Millisecond

// A spool is a broker for one consumer, kept in a directory. A message is a
// regular file with a name that is never used again. Names that begin with a dot
// are ignored, so a producer writes under such a name and then renames.
type spool struct {
	dir     string
	claimed string   // holds the messages that have been fetched
	listed  []string // seen in dir and not yet fetched
}

// openSpool also hands back what a consumer that crashed had claimed.
func openSpool(dir string) (*spool, error) {
	s := &spool{dir: dir, claimed: filepath.Join(dir, ".claimed")}
	if err := os.Mkdir(s.claimed, 0o750); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	orphans, err := list(s.claimed)
	for _, name := range orphans {
		err = errors.Join(err, s.HandBack(name))
	}
	return s, err
}

func list(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if e.Type().IsRegular() && !strings.HasPrefix(e.Name(), ".") {
			names = append(names, e.Name())
		}
	}
	return names, err
}

// contains reports whether path is directly in the spool's directory.
func (s *spool) contains(path string) bool {
	a, errA := os.Stat(s.dir)
	b, errB := os.Stat(filepath.Dir(path))
	return errA == nil && errB == nil && os.SameFile(a, b)
}

// Fetch claims the next message. It waits only before claiming, so a canceled call takes nothing.
func (s *spool) Fetch(ctx context.Context) (name string, err error) {
	for len(s.listed) == 0 {
		if s.listed, err = list(s.dir); err == nil && len(s.listed) == 0 {
			err = cancel.Sleep(ctx, pollEvery)
		}
		if err != nil {
			return "", err
		}
	}
	name, s.listed = s.listed[0], s.listed[1:]
	return name, os.Rename(filepath.Join(s.dir, name), filepath.Join(s.claimed, name))
}

func (s *spool) Ack(name string) error { return os.Remove(filepath.Join(s.claimed, name)) }

func (s *spool) HandBack(name string) error {
	return os.Rename(filepath.Join(s.claimed, name), filepath.Join(s.dir, name))
}

// describe enriches a claimed message. It checks ctx after each megabyte.
func (s *spool) describe(ctx context.Context, name string) (record, error) {
	f, err := os.Open(filepath.Join(s.claimed, name))
	if err != nil {
		return record{}, err
	}
	defer f.Close()
	r, sum := record{Name: name}, sha256.New()
	for {
		if err := cancel.Check(ctx); err != nil {
			return record{}, err
		}
		n, err := io.CopyN(sum, f, 1<<20)
		r.Size += n
		if err == io.EOF {
			r.SHA256 = hex.EncodeToString(sum.Sum(nil))
			return r, nil
		}
		if err != nil {
			return record{}, err
		}
	}
}
