package service

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/inspect"
	"github.com/belay/belay/internal/tasktext"
	"github.com/belay/belay/internal/why"
)

// A StuckError reports that [Run] returned without waiting for some work, because
// a component had not stopped in time.
type StuckError struct {
	// Tasks describes that work at the moment when Run gave up waiting, parents
	// first. It has each stuck component and the tasks under it. It also has the
	// overdue tasks that other components left behind, such as a pool's job, since
	// a stuck component is often waiting for one of them. If inspect was off, it has
	// only the components, without their stacks.
	Tasks []inspect.Task
}

// maxStuckNames limits the text of a StuckError.
const maxStuckNames = 20

// Error names each task and the line where it waits. Tasks that have the same name
// and wait at the same line are listed once, with their number. After twenty
// names, the other tasks are only counted.
func (e *StuckError) Error() string {
	type kind struct{ name, at string }
	var (
		locator tasktext.Locator
		kinds   []kind
		counts  = make(map[kind]int)
	)
	for _, t := range e.Tasks {
		k := kind{t.Name, locator.Locate(t.Stack)}
		if counts[k]++; counts[k] == 1 {
			kinds = append(kinds, k)
		}
	}

	var b strings.Builder
	b.WriteString("service: stuck")
	separator, rest := ": ", len(e.Tasks)
	kinds = kinds[:min(len(kinds), maxStuckNames)]
	for i, k := range kinds {
		b.WriteString(separator + tasktext.Printable(k.name))
		if counts[k] > 1 {
			fmt.Fprintf(&b, " (%d tasks)", counts[k])
		}
		rest -= counts[k]
		switch separator = "; "; {
		case k.at == "":
		case i+1 < len(kinds) && kinds[i+1].at == k.at:
			separator = ", " // nested tasks often share a goroutine
		default:
			b.WriteString(" at " + k.at)
		}
	}
	if rest > 0 {
		fmt.Fprintf(&b, "; and %d more", rest)
	}
	return b.String()
}

// A stuckFinder finds a service's stuck tasks among those of the process.
type stuckFinder struct {
	root     uint64 // the ID of the service's own task, or 0
	runners  []*runner
	reported map[uint64]bool // the IDs of the tasks that it has returned
}

func newStuckFinder(root uint64, runners []*runner) *stuckFinder {
	return &stuckFinder{root: root, runners: runners, reported: make(map[uint64]bool)}
}

// abandon gives up on those of runners that are still running, and logs and
// returns their tasks.
func (f *stuckFinder) abandon(runners ...*runner) (stuck []inspect.Task) {
	runners = slices.DeleteFunc(runners, func(r *runner) bool { return !r.abandon() })
	if len(runners) == 0 {
		return nil
	}
	all := inspect.Tasks()
	for _, r := range runners {
		tasks := f.tasksOf(r, all)
		r.log.Error("component stuck", "err", &StuckError{tasks})
		stuck = append(stuck, tasks...)
	}
	return stuck
}

// tasksOf returns those of all that keep r from returning, or may do so.
func (f *stuckFinder) tasksOf(r *runner, all []inspect.Task) []inspect.Task {
	var (
		found  bool
		tasks  []inspect.Task
		chosen = make(map[uint64]bool)
	)
	for _, t := range all {
		switch {
		case r.isTask(t):
			found = true
		case chosen[t.Parent]:
		case f.root != 0 && t.Parent == f.root && t.Overdue > 0 && !f.isComponent(t):
			// The component that started it has returned.
		default:
			continue
		}
		chosen[t.ID] = true
		if !f.reported[t.ID] {
			f.reported[t.ID] = true
			tasks = append(tasks, t)
		}
	}
	if !found {
		tasks = slices.Insert(tasks, 0, inspect.Task{
			Name:    r.Name,
			Named:   true,
			Age:     time.Since(r.startedAt),
			Overdue: time.Since(r.toldToStop),
			Why:     why.Of(&r.stopping).String(),
		})
	}
	return tasks
}

func (f *stuckFinder) isComponent(t inspect.Task) bool {
	return slices.ContainsFunc(f.runners, func(r *runner) bool { return r.isTask(t) })
}

// isTask reports whether t is r's latest attempt.
func (r *runner) isTask(t inspect.Task) bool { return t.ID == r.taskID.Load() }
