package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/service"
	"github.com/belay/belay/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

// A fake is the broker and the output of a consumer. Its ledger fails the test
// unless each message that it handed out is acknowledged or handed back exactly once.
type fake struct {
	t                          testing.TB
	ledger                     *testutil.Ledger[string]
	written                    map[string]bool
	total                      int
	fetched, acked, handedBack int
}

func newFake(t testing.TB, total int, enrichTakes, writeTakes time.Duration) (*fake, consumer) {
	f := &fake{t: t, ledger: testutil.NewLedger[string](t), written: map[string]bool{}, total: total}
	return f, consumer{
		broker: f,
		enrich: func(ctx context.Context, name string) (record, error) {
			return record{Name: name}, cancel.Sleep(ctx, enrichTakes)
		},
		write: func(ctx context.Context, batch []record) error {
			if err := cancel.Sleep(ctx, writeTakes); err != nil {
				return err
			}
			for _, r := range batch {
				f.written[r.Name] = true
			}
			return nil
		},
	}
}

func (f *fake) Fetch(ctx context.Context) (string, error) {
	if f.fetched == f.total {
		<-ctx.Done()
	}
	if err := cancel.Sleep(ctx, 10*time.Millisecond); err != nil {
		return "", err
	}
	f.fetched++
	return f.ledger.Open(strconv.Itoa(f.fetched)), nil
}

func (f *fake) Ack(name string) error {
	assert.True(f.t, f.written[name], "%s was acknowledged before it was written", name)
	f.ledger.Close(name)
	f.acked++
	return nil
}

func (f *fake) HandBack(name string) error {
	f.ledger.Close(name)
	f.handedBack++
	return nil
}

const grace = 5 * time.Second

func runService(ctx context.Context, grace time.Duration, run func(context.Context, func()) error) error {
	cfg := service.Config{Grace: grace, Logger: slog.New(slog.DiscardHandler)}
	return service.Run(ctx, cfg, service.Component{Name: "consumer", Run: run})
}

func runFor(ctx context.Context, c consumer, d time.Duration) error {
	ctx, stop := context.WithTimeout(ctx, d)
	defer stop()
	return runService(ctx, grace, func(ctx context.Context, ready func()) error {
		ready()
		return c.run(ctx)
	})
}

func TestShutdownFinishesWhatWasFetched(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		f, c := newFake(t, 1000, time.Second, 100*time.Millisecond)
		require.NoError(t, runFor(ctx, c, 2500*time.Millisecond))
		assert.Equal(t, 3*workers, f.acked)
		assert.Zero(t, f.handedBack)
	})
}

func TestShutdownHandsBackTheRestAfterTheGracePeriod(t *testing.T) {
	for name, takes := range map[string][2]time.Duration{"enrich": {time.Hour, 0}, "write": {0, time.Hour}} {
		t.Run("a stalled "+name, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				start := time.Now()
				f, c := newFake(t, 1000, takes[0], takes[1])
				require.ErrorIs(t, runFor(ctx, c, time.Second), cancel.ErrGraceExpired)
				assert.Equal(t, time.Second+grace, time.Since(start))
				assert.Positive(t, f.handedBack)
				assert.Zero(t, f.acked)
			})
		})
	}
}

func TestAFailureIsReturnedAndLosesNoMessage(t *testing.T) {
	errBad := errors.New("bad message")
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		f, c := newFake(t, 1000, 0, 0)
		c.enrich = func(_ context.Context, name string) (record, error) {
			if name == "7" {
				return record{}, errBad
			}
			return record{Name: name}, nil
		}
		assert.ErrorIs(t, c.run(ctx), errBad)
		assert.Equal(t, 6, f.acked)
	})
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		f, c := newFake(t, 1000, 0, 0)
		c.write = func(context.Context, []record) error { return errBad }
		assert.ErrorIs(t, c.run(ctx), errBad)
		assert.Zero(t, f.acked)
	})
}

func TestShutdownAtAnyAwaitPointSettlesEveryMessage(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		f, c := newFake(t, 6, 3*time.Second, time.Second)
		if err := runFor(ctx, c, time.Minute); err != nil {
			assert.ErrorIs(t, err, context.Canceled)
			assert.True(t, f.fetched == 0 || errors.Is(err, cancel.ErrGraceExpired), err)
		}
		assert.Equal(t, f.fetched, f.acked+f.handedBack)
	})
}

func TestSpoolIsIndexedAndEmptied(t *testing.T) {
	testutil.NoLeaks(t)
	dir, out := t.TempDir(), filepath.Join(t.TempDir(), "index.jsonl")
	claimed := filepath.Join(dir, ".claimed")
	require.NoError(t, os.Mkdir(claimed, 0o750))
	for path, text := range map[string]string{"café menu": "abc", ".claimed/orphan": "", ".unfinished": "a"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, path), []byte(text), 0o600))
	}
	const want = `{"name":"café menu","size":3,"sha256":"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}
{"name":"orphan","size":0,"sha256":"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}
`
	task := future.Go(t.Context(), future.Void(func(ctx context.Context) error {
		return runService(ctx, time.Minute, func(ctx context.Context, ready func()) error { return run(ctx, dir, out, ready) })
	}))
	defer task.Stop()
	require.Eventually(t, func() bool {
		got, _ := os.ReadFile(out)
		return string(got) == want
	}, time.Minute, 10*time.Millisecond)
	task.Abort(nil)
	_, err := task.Await(t.Context())
	require.NoError(t, err)

	left, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	assert.Equal(t, []string{claimed, filepath.Join(dir, ".unfinished")}, left)
	assert.NoError(t, os.Remove(claimed), "it is empty")
}

func TestBadPathsAreRefused(t *testing.T) {
	dir := t.TempDir()
	assert.ErrorIs(t, run(t.Context(), filepath.Join(dir, "missing"), "unused", func() {}), os.ErrNotExist)
	assert.ErrorContains(t, run(t.Context(), dir, filepath.Join(dir, "index.jsonl"), func() {}), "is in the spool")
}

func TestRecordsStartOnALineOfTheirOwn(t *testing.T) {
	const line = `{"name":"next","size":0,"sha256":""}` + "\n"
	for before, want := range map[string]string{"": line, line: line + line, `{"name":"to`: `{"name":"to` + "\n" + line} {
		out := filepath.Join(t.TempDir(), "index.jsonl")
		require.NoError(t, os.WriteFile(out, []byte(before), 0o600))
		x, err := openIndex(out)
		require.NoError(t, err)
		require.NoError(t, errors.Join(x.write(t.Context(), []record{{Name: "next"}}), x.Close()))
		got, err := os.ReadFile(out)
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
}
