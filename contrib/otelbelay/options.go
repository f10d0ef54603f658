package otelbelay

import (
	"strings"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/belay/belay/internal/arg"
)

// scopeName is the name of the instrumentation scope.
const scopeName = "github.com/belay/belay/contrib/otelbelay"

// An Option configures [Start] or [Pool].
type Option func(*providers)

// WithTracerProvider uses p in place of the global tracer provider. It has no effect on
// [Pool].
func WithTracerProvider(p trace.TracerProvider) Option {
	arg.NotNil("otelbelay.WithTracerProvider", "p", p == nil)
	return func(all *providers) { all.traces = p }
}

// WithMeterProvider uses p in place of the global meter provider.
func WithMeterProvider(p metric.MeterProvider) Option {
	arg.NotNil("otelbelay.WithMeterProvider", "p", p == nil)
	return func(all *providers) { all.metrics = p }
}

type providers struct {
	traces  trace.TracerProvider
	metrics metric.MeterProvider
}

func newProviders(call string, opts []Option) providers {
	p := providers{otel.GetTracerProvider(), otel.GetMeterProvider()}
	for _, opt := range opts {
		arg.NotNil(call, "an option", opt == nil)
		opt(&p)
	}
	return p
}

func (p providers) tracer() trace.Tracer {
	return p.traces.Tracer(scopeName, trace.WithSchemaURL(semconv.SchemaURL))
}

func (p providers) meter() metric.Meter {
	return p.metrics.Meter(scopeName, metric.WithSchemaURL(semconv.SchemaURL))
}

// unregisterOnce returns a function that unregisters r the first time it is called.
func unregisterOnce(r metric.Registration) func() {
	return sync.OnceFunc(func() {
		if err := r.Unregister(); err != nil {
			otel.Handle(err)
		}
	})
}

// validText replaces invalid UTF-8, for which an exporter may reject a whole batch.
func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
