package otelbelay

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/inspect"
	"github.com/belay/belay/internal/registry"
)

// hasSpan reports whether the task t, whose context is ctx, gets a span.
func hasSpan(ctx context.Context, t inspect.Task) bool { return t.Named && !registry.IsComponent(ctx) }

// startSpan starts the span of the task t, and returns the values for t's context.
func startSpan(ctx context.Context, tracer trace.Tracer, t inspect.Task) (context.Context, trace.Span) {
	return tracer.Start(ctx, validText(t.Name), trace.WithAttributes(siteAttributes(t.Site)...))
}

// siteAttributes returns the attributes for a site of the form "file:line".
func siteAttributes(site string) []attribute.KeyValue {
	colon := strings.LastIndexByte(site, ':')
	line, err := strconv.Atoi(site[colon+1:])
	if colon < 0 || err != nil {
		return nil
	}
	return []attribute.KeyValue{semconv.CodeFilePath(validText(site[:colon])), semconv.CodeLineNumber(line)}
}

// endSpan ends the span of a task that has the context ctx and returned err.
func endSpan(ctx context.Context, span trace.Span, o outcome, err error) {
	defer span.End()
	if !span.IsRecording() {
		return
	}
	span.SetAttributes(o.attributes(err)...)
	if reason := cancel.Why(ctx).String(); reason != "" {
		span.SetAttributes(attribute.String("belay.cancel.reason", validText(reason)))
	}
	if o == failed {
		// fmt can print a nil pointer whose Error method panics.
		span.SetStatus(codes.Error, validText(fmt.Sprint(err)))
	}
}
