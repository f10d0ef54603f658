package docs_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/inspect"
	"github.com/belay/belay/service"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

func Example_service() {
	orders, mux := stream.NewQueue[string](100), http.NewServeMux()
	ship := func(context.Context, string) error { return nil }

	debug := service.HTTP("debug", service.TCP("127.0.0.1:6060"), func() *http.Server {
		return &http.Server{Handler: inspect.Handler()}
	})
	api := service.HTTP("api", service.TCP(":8080"), func() *http.Server {
		return &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	})
	api.Grace = 15 * time.Second

	os.Exit(service.Main(service.Config{}, debug, shipper(orders, ship), api))
}

func shipper(orders *stream.Queue[string], ship func(context.Context, string) error) service.Component {
	return service.Component{
		Name:    "shipper",
		Restart: &future.Backoff{Attempts: 5, ResetAfter: time.Minute},
		Run: func(ctx context.Context, ready func()) error {
			ready()
			for {
				order, err := orders.Next(ctx) // a stop ends this wait
				if err == io.EOF {
					return nil
				} else if err != nil {
					return err
				}
				if err := ship(service.Hard(ctx), order); err != nil { // but not this one
					return fmt.Errorf("order %s: %w", order, err)
				}
			}
		},
	}
}

func TestShipperFinishesTheOrderThatItHasTaken(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		orders := stream.NewQueue[string](2)
		assert.NoError(t, errors.Join(orders.TrySend("a"), orders.TrySend("b")))
		orders.Close()

		shipped := 0
		_ = service.Run(ctx, service.Config{Logger: slog.New(slog.DiscardHandler)},
			shipper(orders, func(ctx context.Context, _ string) error {
				err := cancel.Sleep(ctx, time.Second)
				if err == nil {
					shipped++
				}
				return err
			}))
		assert.Equal(t, 2, shipped+orders.Len(), "each order is shipped or still queued")
	})
}

func Example_whoCanceled() {
	sendMail := func(ctx context.Context) error {
		err := cancel.Sleep(ctx, time.Hour)
		fmt.Println(cancel.Why(ctx))
		return err
	}
	chargeCard := func(context.Context) error { return errors.New("card declined") }

	_ = future.Run(context.Background(), func(_ context.Context, s *future.Scope) error {
		s.GoNamed("send mail", sendMail)
		s.GoNamed("charge card", chargeCard)
		return nil
	})
	// Output: task failed (charge card): card declined
}
