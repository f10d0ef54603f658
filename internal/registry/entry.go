package registry

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/list"
	"github.com/belay/belay/internal/why"
)

// An Entry is one task or scope in the list. It is also the context of that task, through
// which the tasks that it starts find their parent.
//
// A nil *Entry stands for a task that is not listed, and may be used as the receiver of
// Run, Enter and Remove.
type Entry struct {
	context.Context

	id        uint64
	parent    *Entry
	origin    Origin
	began     time.Time
	unclaimed atomic.Bool // see Claim

	watch    *watch // ownWatch, or that of the task's scope
	ownWatch watch

	table   *table
	link    list.Link[Entry] // guarded by the shard's mu
	removed atomic.Bool      // set while holding the shard's mu
}

// entryKey is the context key of the innermost Entry.
type entryKey struct{}

var lastID atomic.Uint64

// Add lists a task whose context is ctx, and returns its entry, or nil while inspect is
// off. The caller must call Run or Remove.
func Add(ctx context.Context, origin Origin) *Entry { return (*Entry)(nil).AddTask(ctx, origin) }

// Open lists a scope or a timeout, whose context is ctx. It returns the entry, which the
// caller must remove, and the context to use in place of ctx. While inspect is off, those
// are nil and ctx.
func Open(ctx context.Context, name string) (*Entry, context.Context) {
	if On() {
		return Origin{Name: name, Site: why.CallSite(2)}.Open(ctx)
	}
	return nil, ctx
}

// Open is like the function [Open], for a caller that knows the site.
func (o Origin) Open(ctx context.Context) (*Entry, context.Context) {
	if e := Add(ctx, o); e != nil {
		return e, e
	}
	return nil, ctx
}

// Group returns an entry that is not listed, but whose AddTask method gives the tasks one
// site and one watch on ctx. The caller must remove it. It is nil while inspect is off.
func Group(ctx context.Context, site string) *Entry {
	t := current.Load()
	if t == nil {
		return nil
	}
	e := &Entry{Context: ctx, table: t, parent: innermost(ctx), origin: Origin{Site: site}}
	e.removed.Store(true)
	e.watch = &e.ownWatch
	e.watch.start(ctx)
	return e
}

// AddTask is like [Add], but cheaper, for a task of the scope or group whose entry is e. The task
// must end before e is removed, and only e's context or an abort may cancel it.
func (e *Entry) AddTask(ctx context.Context, origin Origin) *Entry {
	t := current.Load()
	if t == nil {
		return nil
	}
	added := &Entry{Context: ctx, id: lastID.Add(1), table: t, parent: e, origin: origin, began: time.Now()}
	if origin.wrapsNamed {
		added.unclaimed.Store(true)
	}
	if e != nil {
		added.watch = e.watch
	} else {
		added.parent = innermost(ctx)
		added.watch = &added.ownWatch
		added.watch.start(ctx)
	}
	if origin.Site == "" && added.parent != nil {
		added.origin.Site = added.parent.origin.Site
	}

	s := added.shard()
	s.mu.Lock()
	s.entries.PushBack(&added.link, added)
	s.mu.Unlock()
	return added
}

func (e *Entry) shard() *shard { return &e.table.shards[e.id%uint64(len(e.table.shards))] }

// Remove takes e off the list. A second call does nothing.
func (e *Entry) Remove() {
	if e == nil {
		return
	}
	s := e.shard()
	s.mu.Lock()
	if !e.removed.Swap(true) {
		s.entries.Remove(&e.link)
	}
	s.mu.Unlock()
	if e.ownWatch.stop != nil {
		e.ownWatch.stop()
	}
}

var errDidNotReturn = errors.New("inspect: the task panicked or called runtime.Goexit")

// Run calls fn as the task e, tells the observers, and removes e. ctx is the context that
// e was added with.
func (e *Entry) Run(ctx context.Context, fn func(context.Context) error) error {
	if e == nil {
		return fn(ctx)
	}
	defer e.Remove()
	// Each frame below fn adds to the time for which Tasks stops the world, so fn is
	// wrapped only if there are observers.
	run := fn
	if observers := loadObservers(); len(observers) > 0 {
		run = func(ctx context.Context) error { return e.observe(ctx, observers, fn) }
	}
	_, err := runAs(e.id, e, run)
	return err
}

// Call is [Entry.Run] for a function with a result.
func Call[T any](e *Entry, ctx context.Context, fn func(context.Context) (T, error)) (v T, err error) {
	if e == nil {
		return fn(ctx)
	}
	err = e.Run(ctx, func(ctx context.Context) (err error) {
		v, err = fn(ctx)
		return err
	})
	return v, err
}

// Enter calls fn, and shows this goroutine's stack as that of e in the meantime. Unlike
// Run, it neither tells the observers nor removes e.
func (e *Entry) Enter(fn func()) {
	if e == nil {
		fn()
		return
	}
	_, _ = runAs(e.id, e, func(context.Context) error {
		fn()
		return nil
	})
}

// Value implements [context.Context].
func (e *Entry) Value(key any) any {
	if key == (entryKey{}) {
		return e
	}
	return e.Context.Value(key)
}

// String keeps fmt from reading the fields, which would be a data race.
func (e *Entry) String() string { return "belay.Task" }

func innermost(ctx context.Context) *Entry {
	e, _ := ctx.Value(entryKey{}).(*Entry)
	return e
}

// ID returns the ID of the innermost listed task or scope that ctx derives from, or 0 if
// there is none.
func ID(ctx context.Context) uint64 {
	if e := innermost(ctx); e != nil {
		return e.id
	}
	return 0
}

// IsComponent reports whether the innermost task that ctx derives from is a component of a
// service.
func IsComponent(ctx context.Context) bool {
	e := innermost(ctx)
	return e != nil && e.origin.Component
}

// Claim is called by the result of future.Named. It reports whether ctx's task was
// listed under that very name when it was started, and so needs no second entry.
func Claim(ctx context.Context) bool {
	e := innermost(ctx)
	return e != nil && e.unclaimed.CompareAndSwap(true, false)
}
