package main

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/belay/belay/contrib/otelbelay"
	"github.com/belay/belay/inspect"
	"github.com/belay/belay/service"
)

// adminComponent serves the pages for operators. They show stacks and ask for no
// password, so their address must not be public.
func adminComponent(addr string) service.Component {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", http.RedirectHandler("/tasks", http.StatusFound))
	mux.Handle("GET /tasks", inspect.Handler())
	mux.Handle("GET /metrics", promhttp.Handler())
	return service.HTTP("admin", service.TCP(addr), func() *http.Server {
		return &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	})
}

// metricsComponent exports the metrics of this program, and of its tasks, to /metrics.
func metricsComponent() service.Component {
	return service.Component{Name: "metrics", Run: func(ctx context.Context, ready func()) error {
		exporter, err := prometheus.New()
		if err != nil {
			return err
		}
		otel.SetMeterProvider(metric.NewMeterProvider(metric.WithReader(exporter)))

		stop, err := otelbelay.Start()
		if err != nil {
			return err
		}
		defer stop()

		ready()
		<-ctx.Done()
		return nil
	}}
}
