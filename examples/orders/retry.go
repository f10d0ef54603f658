package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/belay/belay/future"
)

const (
	// attemptTimeout limits one attempt to use the database or the broker.
	attemptTimeout = 10 * time.Second

	// finishGrace is how long a commit, a rollback or an ack may continue after a cancel.
	finishGrace = 5 * time.Second
)

// retry calls fn up to three times, as one task that has the given name on /tasks. An
// attempt that failed may still have taken effect, so fn must be safe to repeat.
func retry(ctx context.Context, name string, fn func(context.Context) error) error {
	backoff := future.Backoff{
		Attempts: 3,
		If:       func(err error) bool { return !errors.Is(err, errIDTaken) },
		OnRetry: func(err error, pause time.Duration) {
			slog.Warn("retrying", "task", name, "err", err, "pause", pause)
		},
	}
	attempt := future.Timeout(attemptTimeout, future.Void(fn))
	_, err := future.Named(name, future.Retry(backoff, attempt))(ctx)
	return err
}
