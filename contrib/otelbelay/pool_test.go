package otelbelay_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/contrib/otelbelay"
	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
	"github.com/belay/belay/testutil"
)

func TestPoolExportsEachStatistic(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := newSDK(t)
		p := pool.New(pool.Config{Workers: 1, Queue: 2, Shed: true})
		defer p.Close()
		stop, err := otelbelay.Pool("images", p, otelbelay.WithMeterProvider(s.metrics))
		require.NoError(t, err)

		// Each statistic gets a different value.
		do := func(times int, fn func(context.Context) error) {
			for range times {
				_, _ = pool.Do(ctx, p, future.Void(fn))
			}
		}
		start := func() *future.Task[struct{}] {
			defer time.Sleep(250 * time.Millisecond)
			return future.Go(ctx, func(ctx context.Context) (struct{}, error) { return pool.Do(ctx, p, future.Void(untilDone)) })
		}
		do(3, cancel.Check)
		defer start().Stop()
		for range 4 {
			start().Stop()
		}
		defer start().Stop()
		defer start().Stop()
		do(5, cancel.Check)

		assert.Equal(t, []string{
			`belay_pool_job_active{belay_pool_name="images"} 1`,
			`belay_pool_job_ended_total{belay_pool_job_outcome="canceled",belay_pool_name="images"} 4`,
			`belay_pool_job_ended_total{belay_pool_job_outcome="completed",belay_pool_name="images"} 3`,
			`belay_pool_job_ended_total{belay_pool_job_outcome="rejected",belay_pool_name="images"} 5`,
			`belay_pool_job_queued{belay_pool_name="images"} 2`,
			`belay_pool_queue_lag_seconds{belay_pool_name="images"} 0.5`,
		}, s.scrape("belay"))

		other := pool.New(pool.Config{})
		defer other.Close()
		stopOther, err := otelbelay.Pool("mail", other, otelbelay.WithMeterProvider(s.metrics))
		require.NoError(t, err)
		defer stopOther()
		assert.Len(t, s.scrape("belay_pool_job_active"), 2)
		stop()
		stop()
		assert.Equal(t, []string{`belay_pool_job_active{belay_pool_name="mail"} 0`}, s.scrape("belay_pool_job_active"))
	})
}

func TestTheGlobalProvidersAreTheDefault(t *testing.T) {
	s := newSDK(t)
	otel.SetTracerProvider(s.traces)
	otel.SetMeterProvider(s.metrics)
	p := pool.New(pool.Config{})
	defer p.Close()

	stop, err := otelbelay.Start()
	require.NoError(t, err)
	defer stop()
	stopPool, err := otelbelay.Pool("images", p)
	require.NoError(t, err)
	defer stopPool()

	_, err = pool.Do(t.Context(), p, named("resize", cancel.Check))
	require.NoError(t, err)
	assert.Equal(t, "github.com/belay/belay/contrib/otelbelay", s.span("resize").InstrumentationScope().Name)
	assert.Len(t, s.scrape(`belay_(task|pool_job)_ended_total.* 1$`), 2)
}
