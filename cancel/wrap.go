package cancel

import (
	"context"

	"github.com/belay/belay/internal/await"
)

// Wrap is for errors from code that reports a cancellation in its own words, as
// os/exec does with "signal: killed" and gRPC does with a status:
//
//	return cancel.Wrap(ctx, exec.CommandContext(ctx, "sleep", "60").Run())
//
// If err is nil or ctx is not done, Wrap returns err. Otherwise the result matches
// err, ctx.Err() and ctx's cause, and Belay treats it as nothing but that
// cancellation: a scope that is being closed does not count it as a failure.
//
// Wrap cannot tell whether the cancellation caused err, so a real failure at the same
// moment is dropped too. Wrap the error of the one call that needs it, not that of a
// whole task. An error that holds a recovered panic always remains a failure.
//
// # Cancel safety
//
// Wrap never waits, and is not an await point.
func Wrap(ctx context.Context, err error) error { return await.Wrap(ctx, err) }
