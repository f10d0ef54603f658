package pool

import (
	"bytes"
	"runtime"
	"time"

	"github.com/belay/belay/internal/task"
)

// A Stall describes a job that has held its slot for [Config].StallAfter without
// calling [Yield] or [Blocking].
type Stall struct {
	Client string        // see WithClient
	Held   time.Duration // since the job got its slot or last called Yield

	// Stack is the job's stack alone, as runtime.Stack formats it. It is nil if the
	// job moved on before it was taken, or was not in the first 64 MiB of stacks.
	Stack []byte
}

// maxDump bounds the memory spent on finding a stack.
const maxDump = 64 << 20

// pulse tells the watchdog that w's job was responsive at now. The beat is that
// time plus one, to leave zero free.
func (w *worker) pulse(now time.Duration) {
	p := w.pool
	if p.cfg.OnStall == nil {
		return
	}
	// The watchdog rests once all that runs has been reported. It writes reported
	// and then reads beat, so either it sees this beat or this sees its report.
	if last := w.beat.Swap(int64(now) + 1); last != 0 && last == w.reported.Load() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.arm(&p.watchdog, p.cfg.StallAfter)
	}
}

// A suspect is a stall whose stack has yet to be taken.
type suspect struct {
	Stall
	worker *worker
	beat   int64
	header string
}

// onWatchdog reports the stalls that are due. The alarm stays set meanwhile, so
// calls to OnStall do not overlap.
func (p *Pool) onWatchdog() {
	task.Guard(p.reportStalls, func(recovered any) {
		task.Crash(recovered) // before Close can return
		p.rewindWatchdog()
	})
	p.rewindWatchdog()
}

func (p *Pool) rewindWatchdog() {
	p.mu.Lock()
	defer p.unlock()
	p.rang(&p.watchdog)
	if d, ok := p.nextStall(); ok {
		p.arm(&p.watchdog, d)
	}
}

func (p *Pool) reportStalls() {
	suspects := p.suspects()
	if len(suspects) == 0 {
		return
	}
	dump := allStacks()
	for i, s := range suspects {
		if s.worker.beat.Load() == s.beat { // else the dump may show another job
			suspects[i].Stack = findStack(dump, s.header)
		}
	}
	for _, s := range suspects {
		p.cfg.OnStall(s.Stall)
	}
}

// suspects returns the stalls not yet reported, and marks them as reported.
func (p *Pool) suspects() (found []suspect) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for j := range p.running.all {
		w := j.worker
		if beat, held, watched := w.held(); watched && held >= p.cfg.StallAfter {
			w.reported.Store(beat)
			found = append(found, suspect{Stall{Client: j.client(), Held: held}, w, beat, w.header})
		}
	}
	return found
}

// nextStall returns how soon a stall could be due, or false if none can be. A
// watchdog that kept ticking would hide a deadlock from synctest. It needs p.mu.
func (p *Pool) nextStall() (d time.Duration, ok bool) {
	var longest time.Duration
	for j := range p.running.all {
		if _, held, watched := j.worker.held(); watched {
			longest, ok = max(longest, held), true
		}
	}
	return p.cfg.StallAfter - longest, ok
}

// held returns w's beat, its age, and whether it has yet to be reported.
func (w *worker) held() (beat int64, age time.Duration, watched bool) {
	beat = w.beat.Load()
	if beat == 0 { // the job has yet to wake
		return 0, 0, true
	}
	return beat, w.pool.now() - time.Duration(beat-1), beat != w.reported.Load()
}

// stackHeader returns the start of the caller's stack, such as "goroutine 7 ".
// It serves only to find that stack in a dump; the runtime has no other way to
// get the stack of another goroutine.
func stackHeader() string {
	buf := make([]byte, 64)
	words := bytes.SplitAfterN(buf[:runtime.Stack(buf, false)], []byte(" "), 3)
	return string(bytes.Join(words[:len(words)-1], nil))
}

func allStacks() []byte {
	for size := 256 << 10; ; size *= 4 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, true); n < size || size >= maxDump {
			return buf[:n]
		}
	}
}

func findStack(dump []byte, header string) []byte {
	for stack := range bytes.SplitSeq(dump, []byte("\n\n")) {
		if bytes.HasPrefix(stack, []byte(header)) {
			return bytes.Clone(stack)
		}
	}
	return nil
}
