package otelbelay_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/contrib/otelbelay"
	"github.com/belay/belay/future"
	"github.com/belay/belay/inspect"
	"github.com/belay/belay/pool"
	"github.com/belay/belay/service"
	"github.com/belay/belay/testutil"
)

func named(name string, fn func(context.Context) error) future.Func[struct{}] {
	return future.Named(name, future.Void(fn))
}

func TestOutcomes(t *testing.T) {
	for name, test := range map[string]struct {
		afterCancel func(context.Context) error
		want        string
	}{
		"nil":                 {func(context.Context) error { return nil }, "ok"},
		"the context's error": {untilDone, "canceled"},
		"the cause":           {context.Cause, "canceled"},
		"Wrap":                {func(ctx context.Context) error { return cancel.Wrap(ctx, io.ErrClosedPipe) }, "canceled"},
		"another error":       {func(context.Context) error { return io.ErrClosedPipe }, "failed"},
		"both":                {func(ctx context.Context) error { return errors.Join(ctx.Err(), io.ErrClosedPipe) }, "failed"},
		"another deadline":    {func(context.Context) error { return context.DeadlineExceeded }, "failed"},
		"panic":               {func(context.Context) error { panic("boom") }, "failed"},
		"Goexit":              {func(context.Context) error { runtime.Goexit(); return nil }, "failed"},
	} {
		t.Run(name, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				s := newSDK(t)
				s.start()
				task := future.Go(ctx, future.Recover(named("job", func(ctx context.Context) error {
					<-ctx.Done()
					return test.afterCancel(ctx)
				})))
				synctest.Wait()
				task.Abort(errors.New("not needed"))
				task.Stop()
				synctest.Wait()

				span := s.span("job")
				attrs := attributes(span, "")
				assert.Equal(t, test.want, attrs["belay.task.outcome"])
				assert.Regexp(t, "task aborted.*not needed", attrs["belay.cancel.reason"])
				assert.Equal(t, test.want == "failed", span.Status().Code == codes.Error)
				assert.Equal(t, test.want == "failed", attrs["error.type"] != "")

				labels := fmt.Sprintf("belay_task_outcome=%q", test.want)
				if test.want == "failed" {
					labels += fmt.Sprintf(",error_type=%q", attrs["error.type"])
				}
				assert.Equal(t, []string{
					"belay_task_active 0", "belay_task_ended_total{" + labels + "} 1", "belay_task_overdue 0",
				}, s.scrape("belay"))
			})
		})
	}
}

func TestASpanSaysWhichSiblingFailed(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := newSDK(t)
		s.start()
		_, _ = named("order", func(ctx context.Context) error {
			return future.Run(ctx, func(_ context.Context, scope *future.Scope) error {
				scope.GoNamed("stock", untilDone)
				scope.Go(untilDone)
				scope.GoNamed("billing", func(ctx context.Context) error {
					_, query := s.traces.Tracer("test").Start(ctx, "query")
					defer query.End()
					time.Sleep(time.Second)
					return errors.New("declined \xff")
				})
				return nil
			})
		})(ctx)

		assert.Len(t, s.spans.Ended(), 4, "a task with no name has no span")
		order, stock, billing := s.span("order"), s.span("stock"), s.span("billing")
		assert.Equal(t, order.SpanContext(), stock.Parent())
		assert.Equal(t, billing.SpanContext(), s.span("query").Parent())
		assert.Equal(t, time.Second, stock.EndTime().Sub(stock.StartTime()))

		assert.Equal(t, map[string]string{
			"belay.task.outcome":  "canceled",
			"belay.cancel.reason": "task failed (billing): declined \uFFFD",
		}, attributes(stock, "belay"))
		assert.Equal(t, map[string]string{"belay.task.outcome": "failed"}, attributes(billing, "belay"))
		assert.Equal(t, "declined \uFFFD", billing.Status().Description)

		site := attributes(stock, "code")
		assert.Regexp(t, `tasks_test\.go$`, site["code.file.path"])
		assert.Regexp(t, `^[1-9]\d*$`, site["code.line.number"])
	})
}

func TestAComponentHasNoSpanButItsWorkHas(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := newSDK(t)
		s.start()
		component := service.Component{Name: "consumer", Run: func(ctx context.Context, ready func()) error {
			ready()
			_, err := named("message", func(ctx context.Context) error {
				_, err := named("store", cancel.Check)(service.Hard(ctx))
				return err
			})(ctx)
			return err
		}}
		require.NoError(t, service.Run(ctx, service.Config{Logger: slog.New(slog.DiscardHandler)}, component))

		assert.Len(t, s.spans.Started(), 2)
		assert.False(t, s.span("message").Parent().IsValid())
		assert.Equal(t, s.span("message").SpanContext(), s.span("store").Parent())
	})
}

func TestStartMayBeCalledInsideAComponent(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := newSDK(t)
		component := service.Component{Name: "consumer", Run: func(ctx context.Context, ready func()) error {
			s.start()
			ready()
			_, err := named("message", func(ctx context.Context) error {
				_, err := named("store", cancel.Check)(ctx)
				return err
			})(ctx)
			return err
		}}
		require.NoError(t, service.Run(ctx, service.Config{Logger: slog.New(slog.DiscardHandler)}, component))
		assert.Equal(t, s.span("message").SpanContext(), s.span("store").Parent())
	})
}

func TestRunningAndOverdueTasksAreCountedWithoutTheirNames(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := newSDK(t)
		s.start()
		release := make(chan struct{})
		ignoreCancel := func(context.Context) error {
			<-release
			return nil
		}
		live, canceled := future.NewScope(ctx), future.NewScope(ctx)
		live.Go(ignoreCancel)
		for i := range 100 {
			canceled.GoNamed(fmt.Sprint("customer ", i), ignoreCancel)
		}
		synctest.Wait()
		assert.Equal(t, []string{"belay_task_active 101", "belay_task_overdue 0"}, s.scrape("belay"))

		canceled.Cancel(nil)
		synctest.Wait()
		assert.Equal(t, []string{"belay_task_active 101", "belay_task_overdue 100"}, s.scrape("belay"))

		close(release)
		assert.NoError(t, live.Close())
		_ = canceled.Close()
		assert.Equal(t, []string{
			"belay_task_active 0", `belay_task_ended_total{belay_task_outcome="ok"} 101`, "belay_task_overdue 0",
		}, s.scrape("belay"))
		assert.Equal(t, []string{
			"# TYPE belay_task_active gauge", "# TYPE belay_task_ended_total counter", "# TYPE belay_task_overdue gauge",
		}, s.scrape("# TYPE belay"))
	})
}

func TestNothingStaysCountedWhereverTheCancelComes(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		s := newSDK(t)
		s.start()
		p := pool.New(pool.Config{Workers: 1})
		defer p.Close()
		sleep := named("sleep", func(ctx context.Context) error { return cancel.Sleep(ctx, time.Second) })
		_, _ = future.Race(ctx, sleep, named("check", cancel.Check))
		_, _ = pool.Do(ctx, p, sleep)

		synctest.Wait()
		assert.Equal(t, []string{"belay_task_active 0", "belay_task_overdue 0"}, s.scrape("belay_task_(active|overdue)"))
		assert.Empty(t, s.scrape(".*failed"))
		assert.Len(t, s.spans.Ended(), len(s.spans.Started()))
	})
}

func TestStopEndsTheReportsButNotARunningSpan(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := newSDK(t)
		stop := s.start()
		early := future.Go(ctx, named("early", untilDone))
		synctest.Wait()
		stop()
		stop()
		assert.Nil(t, inspect.Tasks())
		assert.Empty(t, s.scrape("belay"))

		_, _ = named("late", cancel.Check)(ctx)
		early.Stop()
		require.Len(t, s.spans.Ended(), 1)
		assert.Equal(t, "early", s.spans.Ended()[0].Name())
	})
}

// refusingProvider gives meters that accept no callback.
type (
	refusingProvider struct{ noop.MeterProvider }
	refusingMeter    struct{ noop.Meter }
)

func (refusingProvider) Meter(string, ...metric.MeterOption) metric.Meter { return refusingMeter{} }

func (refusingMeter) RegisterCallback(metric.Callback, ...metric.Observable) (metric.Registration, error) {
	return nil, errors.ErrUnsupported
}

func TestAProvidersErrorIsReturned(t *testing.T) {
	refusing := otelbelay.WithMeterProvider(refusingProvider{})
	_, err := otelbelay.Start(refusing)
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	_, _ = named("job", func(context.Context) error {
		assert.Nil(t, inspect.Tasks(), "inspect stays off")
		return nil
	})(t.Context())

	p := pool.New(pool.Config{})
	defer p.Close()
	_, err = otelbelay.Pool("jobs", p, refusing)
	assert.ErrorIs(t, err, errors.ErrUnsupported)
}

func TestMistakesPanic(t *testing.T) {
	assert.PanicsWithValue(t, "otelbelay.WithMeterProvider: p is nil", func() { otelbelay.WithMeterProvider(nil) })
	assert.PanicsWithValue(t, "otelbelay.WithTracerProvider: p is nil", func() { otelbelay.WithTracerProvider(nil) })
	assert.PanicsWithValue(t, "otelbelay.Start: an option is nil", func() { _, _ = otelbelay.Start(nil) })
	assert.PanicsWithValue(t, "otelbelay.Pool: p is nil", func() { _, _ = otelbelay.Pool("jobs", nil) })
}
