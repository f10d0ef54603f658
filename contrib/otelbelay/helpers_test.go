package otelbelay_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/require"
	otelprom "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/belay/belay/contrib/otelbelay"
)

// An sdk is the OpenTelemetry SDK, with a Prometheus exporter and a recorder of spans.
type sdk struct {
	t        testing.TB
	traces   *sdktrace.TracerProvider
	metrics  *sdkmetric.MeterProvider
	spans    *tracetest.SpanRecorder
	registry *prometheus.Registry
}

func newSDK(t testing.TB) *sdk {
	s := &sdk{t: t, spans: tracetest.NewSpanRecorder(), registry: prometheus.NewRegistry()}
	exporter, err := otelprom.New(otelprom.WithRegisterer(s.registry), otelprom.WithoutScopeInfo())
	require.NoError(t, err)
	s.metrics = sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter))
	s.traces = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(s.spans))
	return s
}

// start calls otelbelay.Start with s, until stop is called or the test ends.
func (s *sdk) start() (stop func()) {
	stop, err := otelbelay.Start(otelbelay.WithTracerProvider(s.traces), otelbelay.WithMeterProvider(s.metrics))
	require.NoError(s.t, err)
	s.t.Cleanup(stop)
	return stop
}

// scrape returns the lines of the Prometheus page that match pattern at their start.
func (s *sdk) scrape(pattern string) []string {
	page := httptest.NewRecorder()
	promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
	require.Equal(s.t, http.StatusOK, page.Code, page.Body)
	return regexp.MustCompile("(?m)^"+pattern+".*").FindAllString(page.Body.String(), -1)
}

// span returns the one ended span that has the given name.
func (s *sdk) span(name string) sdktrace.ReadOnlySpan {
	var found []sdktrace.ReadOnlySpan
	for _, span := range s.spans.Ended() {
		if span.Name() == name {
			found = append(found, span)
		}
	}
	require.Len(s.t, found, 1, name)
	return found[0]
}

// attributes returns those of span whose keys have the given prefix.
func attributes(span sdktrace.ReadOnlySpan, prefix string) map[string]string {
	found := make(map[string]string)
	for _, kv := range span.Attributes() {
		if strings.HasPrefix(string(kv.Key), prefix) {
			found[string(kv.Key)] = kv.Value.String()
		}
	}
	return found
}

func untilDone(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}
