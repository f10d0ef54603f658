package cancel

import (
	"context"
	"maps"
	"reflect"
	"sync"

	"github.com/belay/belay/internal/await"
)

// explorerLinks lets the test explorer see the await points under a merge. The
// explorer is found through Value, which for ordinary keys asks only the first
// parent. But any parent can cancel the merge, so the explorer's keys go to
// all of them. Nothing here is computed until one of those keys is used.
type explorerLinks struct {
	observerOnce sync.Once
	observer     any

	targetsOnce sync.Once
	targets     []context.Context
	passedOver  []*mergeCtx // the merges between this one and its targets, parents first
}

func (m *mergeCtx) links() *explorerLinks {
	if m.explorer.Load() == nil {
		m.explorer.CompareAndSwap(nil, new(explorerLinks))
	}
	return m.explorer.Load()
}

// observer returns the value for await.ObserverKey of the first parent that has
// one. Only under testutil.RealTime can a merge have the contexts of two explorers,
// and then the second does not see its await points.
func (m *mergeCtx) observer() any {
	e := m.links()
	e.observerOnce.Do(func() {
		for i := 0; i < len(m.parents) && e.observer == nil; i++ {
			e.observer = m.parents[i].ctx.Value(await.ObserverKey{})
		}
	})
	return e.observer
}

// announceSite passes an await.SiteKey or NotifiedKey to the merged contexts, until
// one of them returns a value for it. An explorer may have canceled one by then, so under
// one it also updates the merges, from which derived contexts would otherwise hear of that late.
func (m *mergeCtx) announceSite(key any) any {
	e := m.links()
	e.targetsOnce.Do(func() {
		covered := reachSet{}
		for i := range m.parents {
			e.addTarget(m.parents[i].ctx, covered)
		}
	})
	if m.observer() != nil {
		defer func() {
			for _, inner := range e.passedOver {
				inner.updateDerived()
			}
			m.updateDerived()
		}()
	}
	for _, target := range e.targets {
		if v := target.Value(key); v != nil {
			return v
		}
	}
	return nil
}

// updateDerived is like update, but if another goroutine is ending m, it also waits
// until that goroutine has canceled the contexts derived from m.
func (m *mergeCtx) updateDerived() {
	m.update()
	if m.std.Err() != nil {
		m.end(nil, nil, noParent) // not the first call, so it only waits for that one
	}
}

// addTarget extends e.targets to cover ctx. The explorer counts each lookup of a
// site as an await point, so no two targets may lead to the same place. If ctx
// overlaps what is already covered, the parents of its merge are added instead.
func (e *explorerLinks) addTarget(ctx context.Context, covered reachSet) {
	reached := reachSet{}
	reached.add(ctx)
	if !reached.overlaps(covered) {
		e.targets = append(e.targets, ctx)
		maps.Copy(covered, reached)
	} else if inner := innermostMerge(ctx); inner != nil && !covered[inner] {
		covered[inner] = true
		for i := range inner.parents {
			e.addTarget(inner.parents[i].ctx, covered)
		}
		e.passedOver = append(e.passedOver, inner)
	}
}

// A reachSet holds what the lookup of a site is known to reach: merges, their
// parents, and observers.
type reachSet map[any]bool

func (s reachSet) add(ctx context.Context) {
	if observer := ctx.Value(await.ObserverKey{}); observer != nil {
		s[observer] = true
	}
	if inner := innermostMerge(ctx); inner != nil && !s[inner] {
		s[inner] = true
		for i := range inner.parents {
			s.add(inner.parents[i].ctx)
		}
	}
	if reflect.ValueOf(ctx).Kind() == reflect.Pointer { // other kinds may not be valid map keys
		s[ctx] = true
	}
}

func (s reachSet) overlaps(other reachSet) bool {
	for member := range s {
		if other[member] {
			return true
		}
	}
	return false
}
