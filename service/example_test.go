package service_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/belay/belay/future"
	"github.com/belay/belay/service"
)

func ExampleRun() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	database := service.Component{Name: "database", Run: func(ctx context.Context, ready func()) error {
		fmt.Println("database open")
		defer fmt.Println("database closed")
		ready()
		<-ctx.Done()
		return nil
	}}
	worker := service.Component{Name: "worker", Run: func(ctx context.Context, ready func()) error {
		fmt.Println("worker started")
		defer fmt.Println("worker stopped")
		ready()
		stop() // in a program, a signal would do this
		<-ctx.Done()
		return nil
	}}

	cfg := service.Config{Logger: slog.New(slog.DiscardHandler)}
	fmt.Println(service.Run(ctx, cfg, database, worker))
	// Output:
	// database open
	// worker started
	// worker stopped
	// database closed
	// <nil>
}

func ExampleComponent_restart() {
	consumer := service.Component{
		Name:    "consumer",
		Restart: &future.Backoff{Attempts: 3, First: time.Millisecond, ResetAfter: time.Minute},
		Run: func(context.Context, func()) error {
			fmt.Println("connecting")
			return errors.New("the broker is down")
		},
	}
	cfg := service.Config{Logger: slog.New(slog.DiscardHandler)}
	fmt.Println(service.Run(context.Background(), cfg, consumer))
	// Output:
	// connecting
	// connecting
	// connecting
	// service: consumer: the broker is down
}

func ExampleHard() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	flush := func(ctx context.Context) error {
		fmt.Println("flushing; context error:", ctx.Err())
		return nil
	}
	writer := service.Component{Name: "writer", Run: func(ctx context.Context, ready func()) error {
		ready()
		stop() // in a program, a signal would do this
		<-ctx.Done()
		return flush(service.Hard(ctx))
	}}

	cfg := service.Config{Logger: slog.New(slog.DiscardHandler)}
	fmt.Println(service.Run(ctx, cfg, writer))
	// Output:
	// flushing; context error: <nil>
	// <nil>
}

func ExampleStuckError() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	forgotten := make(chan struct{})
	defer close(forgotten)

	mailer := service.Component{Name: "mailer", Run: func(_ context.Context, ready func()) error {
		ready()
		stop()
		<-forgotten // this wait ignores the context
		return nil
	}}

	cfg := service.Config{Grace: time.Millisecond, StuckAfter: time.Millisecond, Logger: slog.New(slog.DiscardHandler)}
	if stuck, ok := errors.AsType[*service.StuckError](service.Run(ctx, cfg, mailer)); ok {
		fmt.Println(stuck.Tasks[0].Name, "is stuck")
	}
	// Output: mailer is stuck
}

func ExampleMain() {
	api := service.HTTP("api", service.TCP("127.0.0.1:8080"), func() *http.Server {
		return &http.Server{Handler: http.FileServer(http.Dir("public")), ReadHeaderTimeout: 10 * time.Second}
	})
	os.Exit(service.Main(service.Config{}, api))
}

// A handler that streams until its client leaves would use up the whole grace
// period, so it watches for the stop as well.
func ExampleStopping() {
	http.HandleFunc("/ticks", func(w http.ResponseWriter, r *http.Request) {
		stopping := service.Stopping(r.Context())
		for {
			select {
			case now := <-time.After(time.Second):
				fmt.Fprintln(w, now)
				_ = http.NewResponseController(w).Flush()
			case <-stopping.Done():
				return
			case <-r.Context().Done():
				return
			}
		}
	})
}

func ExampleHTTP() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	api := service.HTTP("api", service.TCP("127.0.0.1:0"), func() *http.Server {
		return &http.Server{Handler: http.NotFoundHandler(), ReadHeaderTimeout: 10 * time.Second}
	})
	announce := service.Component{Name: "announce", Run: func(_ context.Context, ready func()) error {
		fmt.Println("the API accepts connections")
		ready()
		stop() // in a program, a signal would do this
		return nil
	}}

	cfg := service.Config{Logger: slog.New(slog.DiscardHandler)}
	fmt.Println(service.Run(ctx, cfg, api, announce))
	// Output:
	// the API accepts connections
	// <nil>
}
