package sim

import (
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/belay/belay/audit/internal/contract"
)

// A syncState is the state of a lock, a wait group, a Once or a timer.
type syncState struct {
	count   int64    // of the holders of a lock, or of the work in a group
	added   []*Value // the arguments of Add, which may become known only later
	holder  *Event   // the last call that took the lock
	err     *Value   // the first error of a group
	ctx     *Context
	clock   *channel
	hasRun  bool
	running bool // the function of a Once has yet to return
	members []*Goroutine
}

func (v *Value) syncState() *syncState {
	if v.sync == nil {
		v.sync = &syncState{}
	}
	return v.sync
}

// Holder returns the call that took the lock or semaphore v, if the run has
// taken it more often than it has released it. Otherwise it returns nil.
func (v *Value) Holder() *Event {
	if v.sync == nil || v.sync.count <= 0 {
		return nil
	}
	return v.sync.holder
}

// Members returns the goroutines that have been a part of the group v.
func (v *Value) Members() []*Goroutine { return v.syncState().members }

// atomicKey is the key of the variable inside a value of a type of sync/atomic.
var atomicKey = any(new(byte))

// synchronize carries out a call to sync, sync/atomic or x/sync.
func (m *machine) synchronize(at site, e *Event, finish func()) {
	v := e.Args[0]
	s := v.syncState()
	at.g.mayPause = true
	switch e.Op {
	case contract.Add:
		s.added = append(s.added, e.Args[1])
	case contract.Finish:
		s.count, s.members = s.count-1, append(s.members, at.g)
	case contract.Go:
		m.goInGroup(at, e, s)
	case contract.Wait:
		m.waitForGroup(at, e, s, finish)
		return
	case contract.Lock:
		m.lock(at, e, v, finish)
		return
	case contract.TryLock:
		taken := s.count <= 0 && (!v.Shared() || m.choose(at, []int{0, 1}) == 0)
		if e.Results[0] = m.boolean(taken); taken {
			m.take(at, e, s)
		}
	case contract.Acquire:
		if !e.Ended {
			e.Results[0], s.count, s.holder = m.zero(errorType), s.count+1, e
		}
	case contract.Release:
		s.count--
	case contract.Unlock:
		unlock(s)
	case contract.CondWait:
		field, _, _ := types.LookupFieldOrMethod(e.Callee.Signature().Recv().Type(), true, nil, "L")
		l := m.load(m.variable(v, field, nil), field.Type())
		unlock(l.syncState())
		m.rounds++ // what the caller waits for may have changed
		m.lock(at, e, l, finish)
		return
	case contract.Once:
		m.once(at, e, s, finish)
		return
	case contract.OnceFunc:
		m.onceFunc(e)
	case contract.Atomic:
		m.atomic(e)
	}
	finish()
}

func (m *machine) lock(at site, e *Event, v *Value, finish func()) {
	s := v.syncState()
	reads := func(e *Event) bool { return strings.HasSuffix(e.Name, ".RLock") }
	m.await(at, &wait{call: e, try: func(last bool) bool {
		switch {
		case s.count <= 0 || reads(e) && reads(s.holder):
			m.take(at, e, s)
			finish()
		case last && (s.holder.G == at.g || !s.holder.G.done || s.holder.G.Cut):
			m.cut(at.g) // code that was not followed is likelier to have released it than a deadlock is
		default:
			e.Peer = s.holder
			return false
		}
		return true
	}})
}

func (m *machine) take(at site, e *Event, s *syncState) {
	s.count, s.holder = s.count+1, e
	at.g.locks++
}

func unlock(s *syncState) {
	if s.count--; s.holder != nil && s.count >= 0 {
		s.holder.G.locks--
	}
}

func (m *machine) goInGroup(at site, e *Event, s *syncState) {
	s.count++
	s.members = append(s.members, m.spawn(at, e, func(at site) {
		m.callBack(at, e, e.Args[1], func(err *Value) {
			if s.count--; e.Calls("sync.WaitGroup.Go") || s.err != nil {
				return
			}
			if err.lo != err.hi {
				failed := m.binary(token.NEQ, err, m.zero(errorType), types.Typ[types.Bool])
				m.assume(failed, err.tainted || m.choose(at, []int{0, 1}) == 1)
			}
			done := m.emit(at, Stop)
			if err.NonZero() {
				if s.err = err; s.ctx != nil && s.ctx.end == nil {
					s.ctx.end, done.Ctx = done, s.ctx
				}
			}
		})
	}))
}

func (m *machine) waitForGroup(at site, e *Event, s *syncState, finish func()) {
	group := e.Args[0]
	m.await(at, &wait{call: e, try: func(last bool) bool {
		count, known := s.count, true
		for _, n := range s.added {
			count, known = count+n.lo, known && n.lo == n.hi
		}
		if count > 0 || !known {
			if !last || known && !group.Shared() {
				return false
			}
			// Code that is not followed may do the rest, unless a goroutine of the run has yet to.
			if slices.ContainsFunc(m.Goroutines, func(g *Goroutine) bool { return g != at.g && !g.done }) {
				m.cut(at.g)
				return true
			}
		}
		if class := m.Aliases.Of(group.Source); s.ctx == nil && group.Outside && !class.Foreign && len(class.Sources) == 1 {
			s.ctx = m.groupContext(class.Sources[0])
		}
		woke := m.emit(at, Stop, group)
		if woke.Contract = e.Contract; s.ctx != nil && s.ctx.end == nil {
			s.ctx.end, woke.Ctx = woke, s.ctx
		}
		if len(e.Results) > 0 && s.err != nil {
			e.Results[0] = s.err
		} else if len(e.Results) > 0 && !group.Shared() {
			e.Results[0] = m.zero(errorType)
		}
		finish()
		return true
	}})
}

// once carries out Once.Do, which returns only when the first caller's function has.
func (m *machine) once(at site, e *Event, s *syncState, finish func()) {
	first := !s.hasRun && (!e.Args[0].Shared() || m.choose(at, []int{0, 1}) == 0)
	if s.hasRun = true; first {
		s.running = true
		m.callBack(at, e, e.Args[1], func(*Value) {
			s.running = false
			finish()
		})
		return
	}
	m.await(at, &wait{call: e, try: func(last bool) bool {
		switch {
		case !s.running:
			finish()
		case last:
			m.cut(at.g)
		default:
			return false
		}
		return true
	}})
}

func (m *machine) onceFunc(e *Event) {
	var result *Value
	e.Results[0].items = e.Args
	native(e.Results[0], func(at site, then func(*Value)) {
		if result != nil {
			then(result)
			return
		}
		m.callBack(at, e, e.Args[0], func(v *Value) {
			result = v
			then(v)
		})
	})
}

// atomic carries out a function or a method of sync/atomic.
func (m *machine) atomic(e *Event) {
	p, args, name := e.Args[0], e.Args[1:], e.Callee.Name()
	if e.Receiver() != nil {
		p = m.variable(p, atomicKey, nil)
	}
	var t types.Type
	if len(args) > 0 {
		t = args[0].Type
	} else if len(e.Results) > 0 {
		t = e.Results[0].Type
	}
	old := m.load(p, t)
	switch {
	case strings.HasPrefix(name, "Load"):
		e.Results[0] = old
	case strings.HasPrefix(name, "Store"):
		m.store(p, args[0])
	case strings.HasPrefix(name, "Swap"):
		e.Results[0] = old
		m.store(p, args[0])
	case strings.HasPrefix(name, "Add"):
		e.Results[0] = m.binary(token.ADD, old, args[0], t)
		m.store(p, e.Results[0])
	case strings.HasPrefix(name, "CompareAndSwap"):
		e.Results[0] = m.binary(token.EQL, old, args[0], types.Typ[types.Bool])
		if swapped, known := m.truth(e.Results[0]); swapped || !known {
			m.store(p, args[1])
		}
	default:
		m.store(p, m.unknown(t))
	}
}
