package otelbelay

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/belay/belay/inspect"
	"github.com/belay/belay/internal/await"
)

// Start reports each task that begins from now until stop is called, and keeps package
// inspect on for that time. Call it once, before service.Run or service.Main. With two
// calls in effect, every task is reported twice.
//
// stop does not wait for tasks, and does not flush or shut down the providers. A task
// that is still running ends its span when it returns. Calling stop again does nothing.
//
// # Outcomes
//
// The attribute belay.task.outcome says how a task ended:
//
//   - "ok" if it returned nil, even if its context had ended;
//   - "canceled" if its context had ended, by a cancel or a deadline, and its error
//     reported nothing but that;
//   - "failed" after any other error, a panic or a call of runtime.Goexit. The attribute
//     error.type is then set too.
//
// # Spans
//
// A task that has a name, from future.Named or Scope.GoNamed, gets a span of that name.
// The span is in the task's context, so it is the parent of the spans started there. It
// has the outcome, and the place where the task was started in code.file.path and
// code.line.number. If the task's context ended before the task did, belay.cancel.reason
// says why, in the words of cancel.Why. Only a failed task has the status Error.
//
// A component of a service gets no span. It would last as long as the process, and make
// one trace of all the requests that a server ever handled.
//
// # Metrics
//
// These count all tasks, named or not. Scopes, timeouts and calls of pool.Inline are not
// tasks.
//
//   - belay.task.active is the number of tasks that are running.
//   - belay.task.overdue is the number of those whose context has ended.
//   - belay.task.ended counts the tasks that have ended, by outcome.
//
// Collecting them reads two counters. Unlike inspect.Tasks it does not stop the world.
func Start(opts ...Option) (stop func(), err error) {
	p := newProviders("otelbelay.Start", opts)
	metrics, err := newTaskMetrics(p.meter())
	if err != nil {
		return nil, fmt.Errorf("otelbelay: %w", err)
	}
	tracer := p.tracer()
	stopObserving := inspect.Observe(func(ctx context.Context, t inspect.Task) (context.Context, func(error)) {
		uncount := metrics.countRunning(ctx)
		if !hasSpan(ctx, t) {
			return nil, func(err error) {
				uncount()
				metrics.countEnded(ctx, outcomeOf(ctx, err), err)
			}
		}
		values, span := startSpan(ctx, tracer, t)
		return values, func(err error) {
			outcome := outcomeOf(ctx, err)
			uncount()
			metrics.countEnded(values, outcome, err)
			endSpan(ctx, span, outcome, err)
		}
	})
	return func() {
		stopObserving()
		metrics.unregister()
	}, nil
}

// An outcome is a value of the attribute belay.task.outcome.
type outcome string

const (
	succeeded outcome = "ok"
	canceled  outcome = "canceled"
	failed    outcome = "failed"
)

// outcomeOf returns the outcome of a task that has the context ctx and returned err.
func outcomeOf(ctx context.Context, err error) outcome {
	switch {
	case err == nil:
		return succeeded
	case await.IsOnlyCancellation(ctx, err):
		return canceled
	}
	return failed
}

// attributes returns what both the span and the metric say of a task that returned err.
func (o outcome) attributes(err error) []attribute.KeyValue {
	attrs := []attribute.KeyValue{attribute.String("belay.task.outcome", string(o))}
	if o == failed {
		attrs = append(attrs, semconv.ErrorType(err))
	}
	return attrs
}
