package otelbelay

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/pool"
)

// Pool exports the [pool.Stats] of p at each collection, until stop is called. It does
// not need [Start]. stop does not close p, and calling it again does nothing.
//
// Each metric has name as its attribute belay.pool.name, so give each pool a fixed name
// of its own.
//
//   - belay.pool.job.active is Running.
//   - belay.pool.job.queued is Queued.
//   - belay.pool.job.ended is Completed, Canceled and Rejected, with the attribute
//     belay.pool.job.outcome set to "completed", "canceled" and "rejected".
//   - belay.pool.queue.lag is Lag, in seconds.
func Pool(name string, p *pool.Pool, opts ...Option) (stop func(), err error) {
	arg.NotNil("otelbelay.Pool", "p", p == nil)
	meter := newProviders("otelbelay.Pool", opts).meter()

	jobs := metric.WithUnit("{job}")
	active, activeErr := meter.Int64ObservableUpDownCounter("belay.pool.job.active", jobs,
		metric.WithDescription("The number of jobs that hold one of the pool's slots."))
	queued, queuedErr := meter.Int64ObservableUpDownCounter("belay.pool.job.queued", jobs,
		metric.WithDescription("The number of accepted jobs that have not started."))
	ended, endedErr := meter.Int64ObservableCounter("belay.pool.job.ended", jobs,
		metric.WithDescription("The number of jobs that ran, were canceled in the queue, or were rejected."))
	lag, lagErr := meter.Float64ObservableGauge("belay.pool.queue.lag", metric.WithUnit("s"),
		metric.WithDescription("How long the oldest queued job has waited."))
	if err := errors.Join(activeErr, queuedErr, endedErr, lagErr); err != nil {
		return nil, fmt.Errorf("otelbelay: %w", err)
	}

	poolName := attribute.String("belay.pool.name", validText(name))
	named := metric.WithAttributes(poolName)
	endedAs := func(outcome string) metric.ObserveOption {
		return metric.WithAttributes(poolName, attribute.String("belay.pool.job.outcome", outcome))
	}
	registration, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		stats := p.Stats()
		o.ObserveInt64(active, int64(stats.Running), named)
		o.ObserveInt64(queued, int64(stats.Queued), named)
		o.ObserveInt64(ended, int64(stats.Completed), endedAs("completed"))
		o.ObserveInt64(ended, int64(stats.Canceled), endedAs("canceled"))
		o.ObserveInt64(ended, int64(stats.Rejected), endedAs("rejected"))
		o.ObserveFloat64(lag, stats.Lag.Seconds(), named)
		return nil
	}, active, queued, ended, lag)
	if err != nil {
		return nil, fmt.Errorf("otelbelay: %w", err)
	}
	return unregisterOnce(registration), nil
}
