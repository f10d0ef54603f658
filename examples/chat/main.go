// Chat is a line server: what one client types, all of them read.
//
//	go run ./examples/chat
//	nc localhost 4000
//
// It sends a heartbeat, and drops clients that stay silent or do not keep up. On
// SIGINT or SIGTERM it shuts down in two phases: it stops accepting and delivers
// the lines already sent, and after a grace period disconnects the rest. A second
// signal ends the grace period.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/belay/belay/future"
	"github.com/belay/belay/service"
	"github.com/belay/belay/stream"
)

type config struct {
	heartbeat, idle, writeTimeout, grace time.Duration

	backlog int
	listen  service.Listen
	log     *slog.Logger
}

// A room gives every client the same lines in the same order. Sending never waits, so a
// client that has stopped reading does not delay the others.
type room struct {
	lines   *stream.Broadcast[string]
	present atomic.Int64
}

func main() {
	cfg := config{log: slog.Default()}
	addr := flag.String("addr", "localhost:4000", "`address` to listen on")
	flag.DurationVar(&cfg.heartbeat, "heartbeat", 30*time.Second, "time between heartbeats")
	flag.DurationVar(&cfg.idle, "idle", 5*time.Minute, "drop a client that says nothing for this long")
	flag.DurationVar(&cfg.writeTimeout, "patience", 10*time.Second, "drop a client that holds up a write for this long")
	flag.IntVar(&cfg.backlog, "backlog", 1024, "drop a client that falls this many `lines` behind")
	flag.DurationVar(&cfg.grace, "grace", 5*time.Second, "time to flush at shutdown")
	flag.Parse()
	cfg.listen = service.TCP(*addr)
	if err := cfg.check(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "chat:", err)
		os.Exit(2)
	}
	os.Exit(service.Main(service.Config{Grace: cfg.grace}, service.Component{Name: "chat", Run: cfg.serve}))
}

func (cfg config) check(args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q; give the address with -addr", args[0])
	}
	if min(cfg.heartbeat, cfg.idle, cfg.writeTimeout, cfg.grace) <= 0 || cfg.backlog <= 0 {
		return errors.New("-heartbeat, -idle, -patience, -backlog and -grace must be positive")
	}
	return nil
}

// serve runs the chat until ctx ends, and returns once every client is gone.
func (cfg config) serve(ctx context.Context, ready func()) error {
	l, err := cfg.listen(ctx)
	if err != nil {
		return err
	}
	listener := stream.NewListener(l)
	cfg.log.Info("listening", "addr", l.Addr())
	ready()

	// The clients' context outlives ctx by the grace period.
	hard := service.Hard(ctx)
	clients := future.NewScope(hard, future.RecoverPanics(), future.OnError(func(err error) { cfg.log.Warn(err.Error()) }))
	room := &room{lines: stream.NewBroadcast[string](cfg.backlog)}

	// Accept can fail for a while, for example with too many open files.
	warn := func(err error, _ time.Duration) { cfg.log.Warn(err.Error()) }
	accept := future.Retry(future.Backoff{Max: time.Second, OnRetry: warn}, listener.Accept)
	for id := 1; ; id++ {
		conn, err := accept(ctx)
		if err != nil {
			break // ctx has ended
		}
		name := fmt.Sprint("guest", id)
		if !clients.GoNamed("client", func(ctx context.Context) error { return serveClient(ctx, conn, name, room, cfg) }) {
			conn.Close()
		}
	}
	room.lines.Close()
	return errors.Join(listener.Close(), clients.Shutdown(hard))
}
