package a

import (
	"context"

	"github.com/belay/belay/audit/unstopped/testdata/lib"
	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
	sel "github.com/belay/belay/select"
)

var work future.Func[int]

func dropped(ctx context.Context) {
	future.Go(ctx, work) // want "not always stopped"
}

func onlyAborted(ctx context.Context) {
	t := future.Go(ctx, work) // want "not always stopped"
	defer t.Abort(nil)
}

func stoppedTooLate(ctx context.Context) error {
	t := future.Go(ctx, work) // want "not always stopped"
	if _, err := work(ctx); err != nil {
		return err
	}
	t.Stop()
	return nil
}

func forever(ctx context.Context) {
	for {
		t := future.Go(ctx, work) // want "not always stopped"
		t.Await(ctx)
	}
}

func start[T any](ctx context.Context, fn future.Func[T]) *future.Task[T] { return future.Go(ctx, fn) }

func peek(ctx context.Context, t *future.Task[int]) { t.Await(ctx) }

func throughHelpers(ctx context.Context) {
	peek(ctx, start(ctx, work)) // want "not always stopped"
}

func callerOfALeak(ctx context.Context) { dropped(ctx) }

func fromAnotherPackage(ctx context.Context) {
	lib.Start(ctx).Await(ctx) // want "not always stopped"
	lib.Finish(lib.Start(ctx))
}

func collected(ctx context.Context, n int) {
	var tasks []*future.Task[int]
	for range n {
		tasks = append(tasks, future.Go(ctx, work)) // want "not always stopped"
	}
	for _, t := range tasks {
		t.Await(ctx)
	}
}

func selected(ctx context.Context) error {
	t := future.Go(ctx, work) // want "not always stopped"
	return sel.Select(ctx, sel.On(t, func(int, error) error { return nil }))
}

type leaky struct{ refresh *future.Task[int] }

func (l *leaky) start(ctx context.Context) {
	l.refresh = future.Go(ctx, work) // want "not always stopped"
}

func (l *leaky) get(ctx context.Context) (int, error) { return l.refresh.Await(ctx) }

type tidy struct{ task *future.Task[int] }

func (t *tidy) start(ctx context.Context) { t.task = future.Go(ctx, work) }
func (t *tidy) close()                    { t.task.Stop() }

func deferred(ctx context.Context) (int, error) {
	t := future.Go(ctx, work).OnDiscard(func(int) {})
	defer t.Stop()
	u := future.Go(ctx, work)
	u.OnDiscard(func(int) {})
	defer func() { u.Abandon() }()
	v := future.Go(ctx, work)
	defer v.OnDiscard(func(int) {}).Stop()
	return t.Await(ctx)
}

func stoppedOnFailure(ctx context.Context) (int, error) {
	t := future.Go(ctx, work)
	v, err := t.Await(ctx)
	if err != nil {
		t.Stop()
	}
	return v, err
}

func joined(ctx context.Context) {
	t := future.Go(ctx, work)
	<-t.Done()
	future.Go(ctx, work).Await(context.WithoutCancel(ctx))
}

func optional(ctx context.Context, want bool) {
	var t *future.Task[int]
	if want {
		t = future.Go(ctx, work)
	}
	work(ctx)
	if t != nil {
		t.Stop()
	}
}

func allStopped(ctx context.Context, n int) {
	var tasks []*future.Task[int]
	for range n {
		tasks = append(tasks, future.Go(ctx, work))
		defer future.Go(ctx, work).Stop()
	}
	for _, t := range tasks {
		t.Stop()
	}
}

func handedOn(ctx context.Context, out chan<- *future.Task[int], keep func(*future.Task[int]), cleanup func(func())) func() {
	out <- future.Go(ctx, work)
	keep(future.Go(ctx, work))
	cleanup(future.Go(ctx, work).Stop)
	t := future.Go(ctx, work)
	go func() { t.Stop() }()
	return future.Go(ctx, work).Stop
}

func ownedByOthers(ctx context.Context, s *future.Scope, p *pool.Pool) {
	future.Spawn(s, work)
	pool.Submit(ctx, p, work)
}

func callsAVoidFunctionItself(ctx context.Context) error {
	_, err := future.Void(func(context.Context) error { return nil })(ctx)
	return err
}
