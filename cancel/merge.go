package cancel

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/why"
)

// Merge returns a context that ends when ctx or any of the others does. It has
// ctx's values and the earliest of all the deadlines.
//
// It ends with the error and the cause of the first parent that it finds to be
// done, and it checks the parents in argument order. Once a parent is done, its
// own Err and Done say so at once. Contexts derived from it get the same error,
// possibly a moment after that parent's cancel function has returned, and need no
// goroutine while they wait.
//
// A parent may itself be the result of Merge. A call to Err or Done then takes
// time in proportion to the number of contexts that have been merged, however
// many paths lead to each.
//
// Call the returned function when the work is over. It ends the merged context
// and detaches it from its parents.
func Merge(ctx context.Context, others ...context.Context) (context.Context, context.CancelFunc) {
	arg.NotNil("cancel.Merge", "a context", ctx == nil || slices.Contains(others, nil))
	m := &mergeCtx{parents: make([]parent, 0, 1+len(others))}
	m.addParent(ctx)
	for _, other := range others {
		m.addParent(other)
	}
	m.relay.init(ctx)
	m.std = m.relay.newChild()

	update := m.update
	m.mu.Lock()
	for i := range m.parents {
		p := &m.parents[i]
		p.unwatch = context.AfterFunc(p.direct(), update)
	}
	m.mu.Unlock()
	m.updateIfParentDone()

	return m, func() {
		m.updateIfParentDone()
		m.end(context.Canceled, nil, noParent)
	}
}

// A mergeCtx is the context that Merge returns. It wraps a standard context, so
// that derived contexts can attach to it without a goroutine.
//
// context.AfterFunc reports a parent's end on another goroutine, which may run
// late. So Err and Done also check the parents themselves.
type mergeCtx struct {
	std      context.Context // the relay's child
	relay    relay
	parents  []parent
	deadline time.Time
	explorer atomic.Pointer[explorerLinks] // created on first use

	lastScan    atomic.Uint64 // the highest-numbered scan that has checked the parents
	doneCalled  atomic.Bool   // std has made its Done channel
	nested      uint8         // how many of parents have a merge, up to 2
	hasDeadline bool

	ended   bool  // guarded by mu
	endedBy int32 // an index of parents, or noParent; set under mu, before std ends
	mu      sync.Mutex
}

// noParent is the value of endedBy when a merge was ended by its own cancel function.
const noParent = -1

var mergeStopped = &why.Note{What: "merge stopped"}

// A parent is one argument of Merge.
type parent struct {
	ctx     context.Context
	merge   *mergeCtx   // not nil if ctx is a merge, or shares the Done channel of one
	unwatch func() bool // set under the child's mu, before the child can end
}

// direct returns a context that ends with p, and whose methods do not scan the
// parents of a merge.
func (p *parent) direct() context.Context {
	if p.merge != nil {
		return p.merge.std
	}
	return p.ctx
}

// mergeKey is the context key of the innermost mergeCtx.
type mergeKey struct{}

// innermostMerge returns the first merge that ctx gets its values from, or nil.
func innermostMerge(ctx context.Context) *mergeCtx {
	m, _ := ctx.Value(mergeKey{}).(*mergeCtx)
	return m
}

func (m *mergeCtx) addParent(ctx context.Context) {
	inner := innermostMerge(ctx)
	if inner != nil && (ctx == context.Context(inner) || inner.sharesDone(ctx)) {
		m.nested = min(m.nested+1, 2)
	} else {
		inner = nil
	}
	m.parents = append(m.parents, parent{ctx: ctx, merge: inner})
	if d, ok := ctx.Deadline(); ok && (!m.hasDeadline || d.Before(m.deadline)) {
		m.deadline, m.hasDeadline = d, true
	}
}

// sharesDone reports whether ctx has m's Done channel, as the result of
// context.WithValue has. It does not create that channel for an unrelated ctx,
// which may belong to another synctest bubble.
func (m *mergeCtx) sharesDone(ctx context.Context) bool {
	done := ctx.Done()
	return m.doneCalled.Load() && done == m.std.Done()
}

func (m *mergeCtx) Deadline() (time.Time, bool) { return m.deadline, m.hasDeadline }

func (m *mergeCtx) Done() <-chan struct{} {
	m.update()
	done := m.std.Done()
	if !m.doneCalled.Load() {
		m.doneCalled.Store(true)
	}
	return done
}

func (m *mergeCtx) Err() error {
	m.update()
	return m.std.Err()
}

func (m *mergeCtx) Value(key any) any {
	switch key.(type) {
	case mergeKey, why.Key:
		return m
	case await.ObserverKey:
		return m.observer()
	case await.SiteKey, await.NotifiedKey:
		return m.announceSite(key)
	}
	return m.std.Value(key)
}

// Explain implements [why.Source].
func (m *mergeCtx) Explain() (*why.Note, context.Context) {
	if m.endedBy == noParent {
		return mergeStopped, nil
	}
	return nil, m.parents[m.endedBy].ctx
}

// String keeps fmt from reading the fields, which would be a data race.
func (m *mergeCtx) String() string { return "cancel.Merge" }

// update ends m if any context that was merged into it is done.
func (m *mergeCtx) update() { m.scan(0) }

// updateIfParentDone is update for creating and stopping m. It looks no further
// than m's own parents unless one is done, so that a chain of n merges is built
// and stopped in O(n) time.
func (m *mergeCtx) updateIfParentDone() {
	for i := range m.parents {
		if m.parents[i].direct().Err() != nil {
			m.update()
			return
		}
	}
}

// scans numbers the scans that can reach one merge by several paths.
var scans atomic.Uint64

// scan does the work of update. id is the number of the scan, or 0 as long as it
// has followed a single path.
//
// It skips a merge that a scan with the same or a higher number has checked. That
// check began after this scan did, so it has seen every earlier cancellation.
func (m *mergeCtx) scan(id uint64) {
	if m.std.Err() != nil {
		return
	}
	if id == 0 && m.nested > 1 {
		id = scans.Add(1)
	}
	for i := range m.parents {
		p := &m.parents[i]
		if inner := p.merge; inner != nil && (id == 0 || inner.lastScan.Load() < id) {
			inner.scan(id)
			inner.recordScan(id)
		}
		if p.direct().Err() != nil {
			m.end(p.ctx.Err(), context.Cause(p.ctx), i)
			return
		}
	}
}

// recordScan raises m.lastScan to id.
func (m *mergeCtx) recordScan(id uint64) {
	for { // a retry means that another scan has raised it
		if last := m.lastScan.Load(); last >= id || m.lastScan.CompareAndSwap(last, id) {
			return
		}
	}
}

// end ends m. When it returns m has ended, even if another goroutine called end
// first.
func (m *mergeCtx) end(err, cause error, by int) {
	m.mu.Lock()
	first := !m.ended
	if first {
		m.ended, m.endedBy = true, int32(by)
		m.relay.cancel(err, cause)
	}
	m.mu.Unlock()
	if first {
		for i := range m.parents {
			m.parents[i].unwatch()
		}
	}
}
