package registry

import (
	"cmp"
	"slices"
	"time"
)

// A Task is an inspect.Task, and can be converted to one.
type Task struct {
	ID, Parent uint64
	Name       string
	Named      bool
	Site       string
	Age        time.Duration
	Overdue    time.Duration
	Why        string
	Stack      string
}

// Tasks implements inspect.Tasks.
func Tasks() []Task {
	entries := listed()
	if len(entries) == 0 {
		return nil
	}
	goroutines, bubble := goroutinesByTask(len(entries))

	// The dump takes time, in which tasks may have ended.
	entries = slices.DeleteFunc(entries, func(e *Entry) bool { return e.removed.Load() })
	present := make(map[*Entry]bool, len(entries))
	for _, e := range entries {
		present[e] = true
		// The watch hears of a cancellation on another goroutine, which may be late.
		if g := goroutines[e.id]; g != nil && g.Bubble == bubble {
			e.watch.check()
		}
	}

	now := time.Now()
	tasks := make([]Task, len(entries))
	reasons := map[*ending]string{} // the tasks of a scope share one
	for i, e := range entries {
		t := e.task(now, func(parent *Entry) bool { return present[parent] })
		if end := e.ending(); end != nil {
			if reasons[end] == "" {
				reasons[end] = end.reason.String()
			}
			t.Overdue, t.Why = end.overdue(e, now), reasons[end]
		}
		if g := goroutines[e.id]; g != nil {
			t.Stack = g.Trace
		}
		tasks[i] = t
	}
	return tasks
}

// listed returns the current entries in the order of their IDs, which puts each after its
// parent.
func listed() (entries []*Entry) {
	t := current.Load()
	if t == nil {
		return nil
	}
	for i := range t.shards {
		s := &t.shards[i]
		s.mu.Lock()
		entries = slices.AppendSeq(entries, s.entries.All)
		s.mu.Unlock()
	}
	slices.SortFunc(entries, func(a, b *Entry) int { return cmp.Compare(a.id, b.id) })
	return entries
}

// describe returns e as an observer sees it.
func (e *Entry) describe(now time.Time) Task {
	t := e.task(now, func(parent *Entry) bool { return parent.table == e.table && !parent.removed.Load() })
	e.watch.check()
	if end := e.ending(); end != nil {
		t.Overdue, t.Why = end.overdue(e, now), end.reason.String()
	}
	return t
}

// task returns what is known of e without looking at its context or its stack. Its parent
// is the nearest ancestor for which isListed is true.
func (e *Entry) task(now time.Time, isListed func(*Entry) bool) Task {
	t := Task{ID: e.id, Name: e.origin.Name, Named: e.origin.Named, Site: e.origin.Site, Age: max(now.Sub(e.began), 0)}
	for parent := e.parent; parent != nil && t.Parent == 0; parent = parent.parent {
		if isListed(parent) {
			t.Parent = parent.id
		}
	}
	return t
}

// overdue returns how long e has run since end. It is never 0, which would mean that the
// context is live.
func (end *ending) overdue(e *Entry, now time.Time) time.Duration {
	return max(min(now.Sub(end.at), now.Sub(e.began)), 1)
}
