// Orders is a whole service built with Belay. It takes orders over gRPC, and stores each
// exactly once in PostgreSQL, either directly or by way of a NATS JetStream queue.
//
// To run it with a temporary database and an embedded broker:
//
//	./with-postgres go run .
//
// Then place an order from another terminal:
//
//	go run ./client A-1 rope 2
//
// The manual's page docs/orders.md explains the design and the tests.
package main

import (
	"flag"
	"log"
	"os"
	"time"

	"github.com/belay/belay/service"
	"github.com/belay/belay/stream"
)

func main() {
	var (
		apiAddr      = flag.String("listen", "127.0.0.1:7070", "`address` for gRPC")
		adminAddr    = flag.String("admin", "127.0.0.1:7071", "`address` for /tasks and /metrics")
		settingsPath = flag.String("settings", "settings.json", "`file` of settings, which may be edited at any time")
		brokerURL    = flag.String("broker", "", "`URL` of a NATS server with JetStream (default: an embedded one)")
		brokerDir    = flag.String("broker-data", "broker-data", "`directory` for the embedded broker's data")
	)
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; see -help", flag.Arg(0))
	}
	databaseURL := os.Getenv("DATABASE_URL")
	if databaseURL == "" {
		log.Fatal("DATABASE_URL is not set; for a temporary database, run: ./with-postgres go run .")
	}
	initial, err := readSettings(*settingsPath)
	if err != nil {
		log.Fatal(err)
	}

	var (
		settings = stream.NewWatch(initial)
		store    = new(store)
		queue    = new(queue)
		consumer = &consumer{store: store, queue: queue, settings: settings}
		api      = &api{store: store, queue: queue, settings: settings}
	)

	// A component that is cut off may still spend finishGrace on a commit, and on its ack.
	config := service.Config{Grace: 15 * time.Second, StuckAfter: 2*finishGrace + time.Second}

	// The components start from the top and stop from the bottom, so each can rely on
	// those above it for as long as it runs.
	os.Exit(service.Main(config,
		adminComponent(*adminAddr),
		metricsComponent(),
		settingsComponent(*settingsPath, settings),
		store.component(databaseURL),
		queue.component(*brokerURL, *brokerDir),
		consumer.component(),
		api.component(*apiAddr),
	))
}
