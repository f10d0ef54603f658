package pool

import (
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/belay/belay/internal/stack"
	"github.com/belay/belay/internal/task"
)

// A Stall describes a job that has held its slot for [Config].StallAfter without
// calling [Yield] or [Blocking].
type Stall struct {
	Client string        // the job's client; see WithClient
	Held   time.Duration // the time since the job got its slot or last called Yield

	// Stack is the stack of the job's goroutine, formatted as by runtime.Stack. It is
	// nil if the stall ended before the stack was taken, or if that goroutine was not
	// in the first 64 MiB of the dump of all goroutines. A dump omits the middle of
	// a stack of over 100 frames, so it is also nil if Inline was called there.
	Stack []byte
}

// LogValue implements [slog.LogValuer]. It returns a group with the keys client,
// held and, if there is a stack, stack. The stack is logged as text.
func (s Stall) LogValue() slog.Value {
	attrs := []slog.Attr{slog.String("client", s.Client), slog.Duration("held", s.Held)}
	if len(s.Stack) > 0 {
		attrs = append(attrs, slog.String("stack", string(s.Stack)))
	}
	return slog.GroupValue(attrs...)
}

// maxDump limits the memory used to find a stack.
const maxDump = 64 << 20

// recordProgress tells the watchdog that w's job was not stalled at time now. It
// stores that time plus one, so that zero can mean that no job is running.
func (w *worker) recordProgress(now time.Duration) {
	p := w.pool
	if p.cfg.OnStall == nil {
		return
	}
	// The watchdog stops once every running job has been reported, so it may need
	// restarting. It writes reported and then reads progress, and this does the
	// reverse, so at least one of the two sees the other's write.
	if last := w.progress.Swap(int64(now) + 1); last != 0 && last == w.reported.Load() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.startTimer(&p.watchdog, p.cfg.StallAfter)
	}
}

// A pendingStall is a stall whose stack has not been taken yet.
type pendingStall struct {
	Stall
	worker   *worker
	progress int64 // the worker's, when the stall was found
}

// onWatchdog reports the stalls that are due. The timer stays active meanwhile, so
// calls to OnStall do not overlap.
func (p *Pool) onWatchdog() {
	task.Guard(p.reportStalls, func(recovered any) {
		task.Repanic(recovered) // before Close can return
		p.restartWatchdog()
	})
	p.restartWatchdog()
}

func (p *Pool) restartWatchdog() {
	p.mu.Lock()
	defer p.unlock()
	p.timerDone(&p.watchdog)
	if d, ok := p.nextStall(); ok {
		p.startTimer(&p.watchdog, d)
	}
}

func (p *Pool) reportStalls() {
	stalls := p.newStalls()
	if len(stalls) == 0 {
		return
	}
	dump := stack.Parse(stack.Dump(maxDump))
	for i, s := range stalls {
		if s.worker.progress.Load() == s.progress { // otherwise the dump may show another job
			stalls[i].Stack = findStack(dump, s.worker)
		}
	}
	for _, s := range stalls {
		p.cfg.OnStall(s.Stall)
	}
}

// newStalls returns the stalls that have not been reported, and marks them as
// reported.
func (p *Pool) newStalls() (found []pendingStall) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for j := range p.running.All {
		w := j.worker
		if progress, held, unreported := w.lastProgress(); unreported && held >= p.cfg.StallAfter {
			w.reported.Store(progress)
			found = append(found, pendingStall{Stall{Client: j.client(), Held: held}, w, progress})
		}
	}
	return found
}

// nextStall returns how soon a stall could be due, or false if none can be. A
// watchdog that ran regardless would hide a deadlock from synctest. p.mu must be held.
func (p *Pool) nextStall() (d time.Duration, ok bool) {
	var longest time.Duration
	for j := range p.running.All {
		if _, held, unreported := j.worker.lastProgress(); unreported {
			longest, ok = max(longest, held), true
		}
	}
	return p.cfg.StallAfter - longest, ok
}

// lastProgress returns the value that recordProgress last stored, how long ago that
// was, and whether no stall has been reported since then.
func (w *worker) lastProgress() (progress int64, age time.Duration, unreported bool) {
	progress = w.progress.Load()
	if progress == 0 { // the job has its slot, but has not woken yet
		return 0, 0, true
	}
	return progress, w.pool.now() - time.Duration(progress-1), progress != w.reported.Load()
}

// runAsWorker calls fn. Meanwhile a goroutine dump shows this call with id as its
// first argument, which is how findStack recognizes a worker's goroutine. Asking the
// runtime for the goroutine's ID takes microseconds, too long for each call to Inline.
//
// A dump is sure to show an argument correctly only if the function still needs it,
// so runAsWorker returns id.
//
//go:noinline
//nolint:unparam // See above.
func runAsWorker(id uint64, fn func()) uint64 {
	fn()
	return id
}

// findStack returns the stack of w's goroutine, or nil if dump does not show it.
func findStack(dump []stack.Goroutine, w *worker) []byte {
	call := fmt.Sprintf("/pool.runAsWorker(%#x,", w.id)
	for _, g := range dump {
		if strings.Contains(g.Trace, call) {
			return []byte(g.Trace)
		}
	}
	return nil
}
