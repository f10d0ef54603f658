package future

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
)

// A Backoff says when and how often [Retry] tries again. The zero value retries every
// error until the context ends. No field may be negative. A Backoff holds no state, so
// it may be copied and shared.
type Backoff struct {
	// Attempts is the number of attempts in all, including the first. Zero means no
	// limit.
	Attempts int

	// First is the pause after the first failure. It doubles after each failure, up to
	// Max. The default of First is 100 ms, and that of Max is 30 s, or First if that is
	// longer. Each pause is shortened by a random amount of up to half, so that callers
	// who failed together do not retry together.
	First, Max time.Duration

	// ResetAfter makes an attempt that lasted at least this long count as the first, for
	// both Attempts and the pause. It suits work that is meant to keep running, such as
	// a subscription. Zero means never.
	ResetAfter time.Duration

	// If reports whether an error is worth another attempt. If it is nil, all are.
	If func(error) bool

	// OnRetry, if not nil, is called before each pause with the error that led to it.
	OnRetry func(err error, pause time.Duration)
}

const (
	defaultFirstPause = 100 * time.Millisecond
	defaultMaxPause   = 30 * time.Second
)

// Retry returns a Func that calls fn until it succeeds, with pauses as b describes.
// fn and b's functions run on the caller's goroutine. A panic is not retried, unless
// [Recover] has made it an error.
//
// The Func gives up and returns the last attempt's result unchanged if b.If rejects the
// error, if no attempts are left, or if the pause would last until the context's
// deadline. To limit each attempt, pass Retry the result of [Timeout]: an attempt's own
// timeout is retried like any other error.
//
// # Cancel safety
//
// No attempt starts after ctx has ended. A pause ends at once. An attempt in progress
// is waited for, and its success, or an error that would not have been retried, is
// returned. Otherwise the error matches ctx's error, its cause and the last failure,
// but counts as only the cancellation, as one from [cancel.Wrap] does.
func Retry[T any](b Backoff, fn Func[T]) Func[T] {
	arg.NotNegative("future.Retry", "Backoff.Attempts", b.Attempts)
	arg.NotNegative("future.Retry", "Backoff.First", b.First)
	arg.NotNegative("future.Retry", "Backoff.Max", b.Max)
	arg.NotNegative("future.Retry", "Backoff.ResetAfter", b.ResetAfter)
	arg.NotNil("future.Retry", "fn", fn == nil)
	b.First = cmp.Or(b.First, defaultFirstPause)
	b.Max = cmp.Or(b.Max, max(defaultMaxPause, b.First))
	return retrying(b, fn)
}

func retry[T any](ctx context.Context, b Backoff, fn Func[T]) (zero T, _ error) {
	var failure error // of the last attempt
	for attempt := 1; ; attempt++ {
		if err := await.Check(ctx); err != nil {
			return zero, await.Interrupted(err, failure)
		}
		began := time.Now()
		v, err := fn(ctx)
		if err == nil {
			return v, nil
		}
		if await.IsOnlyCancellation(ctx, err) {
			return zero, await.Interrupted(await.AddCause(ctx, err), failure)
		}
		if b.ResetAfter > 0 && time.Since(began) >= b.ResetAfter {
			attempt = 1
		}
		if attempt == b.Attempts || b.If != nil && !b.If(err) {
			return v, err
		}
		if ctx.Err() != nil {
			return zero, await.Wrap(ctx, err)
		}
		pause := jitter(ctx, b.pauseAfter(attempt))
		if deadline, ok := ctx.Deadline(); ok && pause >= time.Until(deadline) {
			return v, err
		}
		if b.OnRetry != nil {
			b.OnRetry(err, pause)
		}
		failure = err
		if err := cancel.Sleep(ctx, pause); err != nil {
			return zero, await.Interrupted(err, failure)
		}
	}
}

// pauseAfter returns the longest pause after the given attempt, counting from 1.
func (b Backoff) pauseAfter(attempt int) time.Duration {
	if doublings := attempt - 1; b.First <= b.Max>>doublings {
		return b.First << doublings
	}
	return b.Max
}

// jitter shortens d by a random amount of up to half. Under the test explorer it
// returns d, because a run has to be repeatable.
func jitter(ctx context.Context, d time.Duration) time.Duration {
	if await.Observing() && ctx.Value(await.ObserverKey{}) != nil {
		return d
	}
	return d - rand.N(d/2+1)
}
