package otelbelay_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/belay/belay/contrib/otelbelay"
	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
	"github.com/belay/belay/service"
)

func ExampleStart() {
	spans := tracetest.NewSpanRecorder()
	stop, err := otelbelay.Start(otelbelay.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))))
	if err != nil {
		log.Fatal(err)
	}
	defer stop()

	_ = future.Run(context.Background(), func(_ context.Context, s *future.Scope) error {
		s.GoNamed("stock", func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		})
		s.GoNamed("billing", func(context.Context) error { return errors.New("card declined") })
		return nil
	})

	for _, span := range spans.Ended() {
		for _, kv := range span.Attributes() {
			if kv.Key == "belay.task.outcome" || kv.Key == "belay.cancel.reason" {
				fmt.Printf("%s: %s = %s\n", span.Name(), kv.Key, kv.Value.AsString())
			}
		}
	}
	// Output:
	// billing: belay.task.outcome = failed
	// stock: belay.task.outcome = canceled
	// stock: belay.cancel.reason = task failed (billing): card declined
}

// This program serves the metrics of its tasks and of a pool to Prometheus.
func ExamplePool() {
	run := func(ctx context.Context, workers *pool.Pool) error {
		exporter, err := prometheus.New()
		if err != nil {
			return err
		}
		otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter)))

		stopTasks, err := otelbelay.Start()
		if err != nil {
			return err
		}
		defer stopTasks()
		stopPool, err := otelbelay.Pool("images", workers)
		if err != nil {
			return err
		}
		defer stopPool()

		return service.Run(ctx, service.Config{}, service.HTTP("metrics", service.TCP("localhost:9464"), func() *http.Server {
			return &http.Server{Handler: promhttp.Handler()}
		}))
	}

	workers := pool.New(pool.Config{})
	defer workers.Close()
	log.Print(run(context.Background(), workers))
}
