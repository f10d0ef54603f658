package service_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/service"
	"github.com/belay/belay/testutil"
)

func TestMain(m *testing.M) {
	if mode := os.Getenv(programEnv); mode != "" {
		os.Exit(program(mode))
	}
	testutil.Main(m)
}

var (
	errBroken = errors.New("broken")
	errCause  = errors.New("the cause")
	quiet     = service.Config{Logger: slog.New(slog.DiscardHandler)}
)

// A timeline records events with their virtual times.
type timeline struct {
	began  time.Time
	mu     sync.Mutex
	events []string
}

func newTimeline() *timeline { return &timeline{began: time.Now()} }

func (l *timeline) add(event string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, fmt.Sprint(time.Since(l.began), " ", event))
}

func (l *timeline) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.events, ", ")
}

// component returns one that is ready after a second, and calls stop when it is told to stop.
func (l *timeline) component(name string, stop func(context.Context) error) service.Component {
	return service.Component{Name: name, Run: func(ctx context.Context, ready func()) error {
		l.add("start " + name)
		select {
		case <-time.After(time.Second):
			ready()
			<-ctx.Done()
		case <-ctx.Done():
		}
		l.add("stop " + name)
		return stop(ctx)
	}}
}

// These are ways for a component to stop.

func atOnce(ctx context.Context) error { return ctx.Err() }

func inASecond(context.Context) error {
	time.Sleep(time.Second)
	return nil
}

func whenOutOfTime(ctx context.Context) error {
	<-service.Hard(ctx).Done()
	return service.Hard(ctx).Err()
}

// untilTestEnds returns a way to stop that ignores its context.
func untilTestEnds(t testing.TB) func(context.Context) error {
	return func(context.Context) error {
		<-t.Context().Done()
		return nil
	}
}

// cancelAfter returns a context that is canceled with errCause after d.
func cancelAfter(t testing.TB, ctx context.Context, d time.Duration) context.Context {
	ctx, stop := context.WithCancelCause(ctx)
	timer := time.AfterFunc(d, func() { stop(errCause) })
	t.Cleanup(func() { timer.Stop() })
	return ctx
}

// nextLine returns the position of the line after its call.
func nextLine() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("%s:%d", filepath.Base(file), line+1)
}
