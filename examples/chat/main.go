// Chat is a line server: what one client types, all of them read.
//
//	go run ./examples/chat
//	nc localhost 4000
//
// It sends a heartbeat, and drops clients that stay silent or stop reading. On
// SIGINT or SIGTERM it shuts down in two phases: it stops accepting and delivers
// the lines already sent, and after a grace period disconnects the rest. A second
// signal ends it at once.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/stream"
)

type config struct {
	heartbeat, idle, writeTimeout, grace time.Duration

	backlog int
	log     *log.Logger
}

func main() {
	cfg := config{log: log.Default()}
	addr := flag.String("addr", "localhost:4000", "`address` to listen on")
	flag.DurationVar(&cfg.heartbeat, "heartbeat", 30*time.Second, "time between heartbeats")
	flag.DurationVar(&cfg.idle, "idle", 5*time.Minute, "drop a client that says nothing for this long")
	flag.DurationVar(&cfg.writeTimeout, "patience", 10*time.Second, "drop a client that holds up a write for this long")
	flag.IntVar(&cfg.backlog, "backlog", 1024, "drop a client that falls this many `lines` behind")
	flag.DurationVar(&cfg.grace, "grace", 5*time.Second, "time to flush at shutdown")
	flag.Parse()
	if err := run(*addr, cfg); err != nil {
		fmt.Fprintln(os.Stderr, "chat:", err)
		os.Exit(1)
	}
}

func run(addr string, cfg config) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; give the address with -addr", flag.Arg(0))
	}
	if min(cfg.heartbeat, cfg.idle, cfg.writeTimeout, cfg.grace) <= 0 || cfg.backlog <= 0 {
		return errors.New("-heartbeat, -idle, -patience, -backlog and -grace must be positive")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal is not caught

	l, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	cfg.log.Printf("listening on %s", l.Addr())
	return serve(ctx, l, cfg)
}

// serve runs the chat until ctx ends, and returns once every client is gone.
func serve(ctx context.Context, l net.Listener, cfg config) error {
	// The clients' context outlives ctx by the grace period.
	graceCtx, stop := cancel.Shield(ctx, cfg.grace)
	defer stop()
	clients := future.NewScope(graceCtx, future.RecoverPanics(), future.OnError(func(err error) { cfg.log.Print(err) }))
	listener := stream.NewListener(l)
	var room room

	for id := 1; ctx.Err() == nil; {
		conn, err := listener.Accept(ctx)
		if err != nil {
			if ctx.Err() == nil { // for example, too many open files
				cfg.log.Print(err)
				_ = cancel.Sleep(ctx, time.Second) // the loop's condition handles a cancellation
			}
			continue
		}
		name := fmt.Sprint("guest", id)
		id++
		if !clients.Go(func(ctx context.Context) error { return serveClient(ctx, conn, name, &room, cfg) }) {
			conn.Close()
		}
	}

	cfg.log.Printf("shutting down: %v", context.Cause(ctx))
	err := listener.Close()
	room.close("* the server is shutting down")
	if cutOff := clients.Shutdown(graceCtx); cutOff != nil {
		cfg.log.Printf("cut off the remaining clients: %v", cutOff)
	}
	return err
}
