package middleware

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/why"
	"github.com/belay/belay/middleware/internal/observe"
)

// One call of a layer keeps alive this many of its first and of its latest finished
// runs. The first ones tend to set up what a loop then uses, such as a
// subscription. The package documentation states both numbers.
const (
	keepFirst  = 64
	keepLatest = 256
)

var (
	errTooManyNested = errors.New("middleware: too many finished nested calls to keep their contexts live")
	runForgotten     = &why.Note{What: "nested middleware call forgotten"}
)

// A run is one execution of a chain. Step i calls layer i, whose next is step
// i+1. The last step calls the chain's own next.
//
//  1. A step starts at most once, and not after it is closed.
//  2. Step i closes step i+1, and waits for it, before it is done itself. So
//     once step 0 is done, no part of the run is running or can start.
//  3. The contexts of the steps end when the run ends. A run ends once it has
//     returned and the run around it, if there is one, has ended.
//  4. The outer run refers to a nested one only if it has a Done channel to
//     close. Any other nested run learns of its end by asking, in hasEnded, so
//     it can be garbage collected as soon as its contexts are out of use.
type run[C any] struct {
	c        C
	fs       []Func[C]
	next     Next
	steps    []step[C]
	outer    *step[C]            // the step whose layer started this nested run, or nil
	observer observe.Observer[C] // may be nil

	mu       sync.Mutex  // held to set returned and watched, and guards each step's nested
	returned atomic.Bool // step 0 is done
	watched  atomic.Bool // Done was called on a step of this run, or of one nested in it
	ended    atomic.Bool
}

// runChain passes c through fs and then calls next, which may be nil.
func runChain[C any](ctx context.Context, c C, fs []Func[C], next Next) error {
	r := &run[C]{c: c, fs: fs, next: next, steps: make([]step[C], len(fs)+1)}
	r.observer, _ = ctx.Value(observe.Key[C]{}).(observe.Observer[C])
	if outer := nearestStep[C](ctx); outer != nil && (next != nil || equal(outer.run.c, c)) {
		r.outer = outer
	}
	for i := range r.steps {
		r.steps[i].run, r.steps[i].index = r, int32(i)
	}
	defer r.markReturned()
	return r.steps[0].call(ctx)
}

// equal reports whether a == b. It returns false where == would panic.
func equal(a, b any) bool {
	same, _ := await.Compare(a, b)
	return same
}

// markReturned records that step 0 is done.
func (r *run[C]) markReturned() {
	r.mu.Lock()
	r.returned.Store(true)
	watched := r.watched.Load()
	r.mu.Unlock()
	switch {
	case r.outer == nil:
		r.end()
	case watched:
		r.attachToOuter()
	}
}

// markWatched records that r has a Done channel to close when it ends. Whichever
// of markWatched and markReturned comes second attaches a nested run.
func (r *run[C]) markWatched() {
	if r.watched.Load() {
		return
	}
	r.mu.Lock()
	attach := !r.watched.Swap(true) && r.returned.Load() && r.outer != nil
	r.mu.Unlock()
	if attach {
		r.attachToOuter()
	}
}

// attachToOuter arranges for r to end when the run around it does. If the step that
// started r then keeps too many runs, attachToOuter ends one of them.
func (r *run[C]) attachToOuter() {
	s := r.outer
	s.run.markWatched()

	var excess *run[C]
	s.run.mu.Lock()
	ended := s.run.ended.Load()
	if !ended {
		excess = s.keep(r)
	}
	s.run.mu.Unlock()
	switch {
	case ended:
		r.end()
	case excess != nil:
		excess.steps[0].AbortFor(errTooManyNested, runForgotten)
		excess.end()
	}
}

// keep adds r to s.nested. If that was full, keep removes another run and returns
// it, preferring one whose contexts have ended anyway. The caller holds s.run.mu.
func (s *step[C]) keep(r *run[C]) (excess *run[C]) {
	if s.nested == nil {
		s.nested = new([]*run[C])
	}
	if kept := *s.nested; len(kept) == keepFirst+keepLatest {
		i := slices.IndexFunc(kept, (*run[C]).isCanceled)
		if i < 0 {
			i = keepFirst
		}
		excess = kept[i]
		*s.nested = slices.Delete(kept, i, i+1)
	}
	*s.nested = append(*s.nested, r)
	return excess
}

// isCanceled reports whether all the contexts of r, which has returned, are known to
// be done. It is called with a lock held, so it does not ask a lazy step, which
// would in turn ask a context of the user's.
func (r *run[C]) isCanceled() bool {
	for i := range r.steps {
		switch s := &r.steps[i]; {
		case !s.started:
		case s.IsLazy() && s.direct: // it is done if the step before it is
		case s.IsLazy(), s.Context.Err() == nil:
			return false
		}
	}
	return true
}

// hasEnded reports whether r has ended, by invariant 3.
func (r *run[C]) hasEnded() bool {
	for ; r.returned.Load(); r = r.outer.run {
		if r.outer == nil || r.ended.Load() {
			return true
		}
	}
	return false
}

// end cancels the contexts of r and of the runs attached to it.
func (r *run[C]) end() {
	r.ended.Store(true)
	var nested []*run[C]
	if r.watched.Load() { // attachToOuter sets watched before it checks ended
		nested = r.takeNested()
	}
	for i := range r.steps {
		_, _ = r.steps[i].End(nil)
	}
	for _, inner := range nested {
		inner.end()
	}
}

// takeNested removes and returns the runs that are attached to r.
func (r *run[C]) takeNested() (nested []*run[C]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range r.steps {
		if s := &r.steps[i]; s.nested != nil {
			nested, s.nested = append(nested, *s.nested...), nil
		}
	}
	return nested
}
