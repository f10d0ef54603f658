// This program stands for one in a user's module.
package main

import (
	"context"
	"fmt"
	"log"

	"go.opentelemetry.io/otel/sdk/trace"
	api "go.opentelemetry.io/otel/trace"

	"github.com/belay/belay/contrib/otelbelay"
	"github.com/belay/belay/future"
)

func main() {
	stop, err := otelbelay.Start(otelbelay.WithTracerProvider(trace.NewTracerProvider()))
	if err != nil {
		log.Fatal(err)
	}
	defer stop()

	hasSpan, _ := future.Named("task", func(ctx context.Context) (bool, error) {
		return api.SpanFromContext(ctx).IsRecording(), nil
	})(context.Background())
	fmt.Println(hasSpan)
}
