package service

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// Main calls [Run] with a context that ends at the first SIGINT or SIGTERM. It logs
// Run's error, and returns an exit code: 0 after a clean stop, and 1 otherwise.
//
//	func main() {
//		os.Exit(service.Main(service.Config{}, database, api))
//	}
//
// A second signal ends the grace period, so that each remaining component's [Hard]
// context ends as soon as it is told to stop. Main then returns within
// cfg.StuckAfter. A third signal has its default effect, which ends the process.
// Main panics whenever Run would.
//
// # Cancel safety
//
// Main takes no context. A signal has the same effect as the end of Run's context.
func Main(cfg Config, components ...Component) int {
	s := newService("service.Main", cfg, components)

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	endGrace, returned := make(chan struct{}), make(chan struct{})

	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer close(returned)
	watcher.Go(func() {
		defer signal.Stop(signals)
		select {
		case sig := <-signals:
			stop(fmt.Errorf("received signal: %v", sig))
		case <-returned:
			return
		}
		select {
		case <-signals:
			signal.Stop(signals)
			close(endGrace)
		case <-returned:
		}
	})

	if err := s.run(ctx, endGrace); err != nil {
		s.cfg.Logger.Error("service failed", "err", err)
		return 1
	}
	return 0
}
