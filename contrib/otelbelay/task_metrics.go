package otelbelay

import (
	"context"
	"errors"
	"sync/atomic"

	"go.opentelemetry.io/otel/metric"
)

// taskMetrics counts the tasks of one call of Start.
type taskMetrics struct {
	active, overdue atomic.Int64
	ended           metric.Int64Counter
	endedAs         map[outcome][]metric.AddOption // for the outcomes whose attributes are fixed
	unregister      func()
}

func newTaskMetrics(meter metric.Meter) (*taskMetrics, error) {
	unit := metric.WithUnit("{task}")
	active, activeErr := meter.Int64ObservableUpDownCounter("belay.task.active", unit,
		metric.WithDescription("The number of tasks that are running."))
	overdue, overdueErr := meter.Int64ObservableUpDownCounter("belay.task.overdue", unit,
		metric.WithDescription("The number of tasks that are still running after their context has ended."))
	ended, endedErr := meter.Int64Counter("belay.task.ended", unit,
		metric.WithDescription("The number of tasks that have ended."))
	if err := errors.Join(activeErr, overdueErr, endedErr); err != nil {
		return nil, err
	}

	m := &taskMetrics{ended: ended, endedAs: make(map[outcome][]metric.AddOption)}
	for _, o := range []outcome{succeeded, canceled} {
		m.endedAs[o] = []metric.AddOption{metric.WithAttributes(o.attributes(nil)...)}
	}
	registration, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		o.ObserveInt64(active, m.active.Load())
		o.ObserveInt64(overdue, m.overdue.Load())
		return nil
	}, active, overdue)
	if err != nil {
		return nil, err
	}
	m.unregister = unregisterOnce(registration)
	return m, nil
}

// countRunning counts a task as active, and as overdue from the end of ctx, until uncount
// is called.
//
// Asking each task's context at collection would save the AfterFunc. But a context must
// not be used from outside its synctest bubble, which is where a reader may run.
func (m *taskMetrics) countRunning(ctx context.Context) (uncount func()) {
	m.active.Add(1)

	// If the AfterFunc starts, it and uncount run in either order. The second of them
	// undoes the increment, so the count is never negative.
	var oneHasRun atomic.Bool
	finish := func() {
		if oneHasRun.Swap(true) {
			m.overdue.Add(-1)
		}
	}
	stop := context.AfterFunc(ctx, func() {
		m.overdue.Add(1)
		finish()
	})
	return func() {
		if !stop() {
			finish()
		}
		m.active.Add(-1)
	}
}

// countEnded counts a task that has returned err.
func (m *taskMetrics) countEnded(ctx context.Context, o outcome, err error) {
	opts, fixed := m.endedAs[o]
	if !fixed {
		opts = []metric.AddOption{metric.WithAttributes(o.attributes(err)...)}
	}
	m.ended.Add(ctx, 1, opts...)
}
