package cases

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"log"
	"sync"
	"sync/atomic"
	"time"
)

type worker struct {
	ctx  context.Context
	done <-chan struct{}
	jobs chan int
	poll func(context.Context) error
}

func (w *worker) fieldContext(use func(int)) {
	for {
		select {
		case j := <-w.jobs:
			use(j)
		case <-w.ctx.Done(): // want "goes on"
			log.Print("stopping")
		}
	}
}

func (w *worker) step(ctx context.Context, use func(int)) {
	select {
	case j := <-w.jobs:
		use(j)
	case <-ctx.Done(): // want "goes on"
		return
	}
}

func (w *worker) returnsOnlyFromHelper(ctx context.Context, use func(int)) {
	for {
		w.step(ctx, use)
	}
}

func pause(ctx context.Context) bool {
	select {
	case <-time.After(time.Second):
		return true
	case <-ctx.Done():
		return false
	}
}

func (w *worker) helperSaysStop(ctx context.Context) {
	for pause(ctx) {
		if err := w.poll(ctx); err != nil {
			log.Print(err)
		}
	}
}

func (w *worker) retriesForever(ctx context.Context) {
	for {
		attempt, stop := context.WithTimeout(ctx, time.Second)
		err := w.poll(attempt)
		stop()
		if err == nil { // want "tries again forever"
			return
		}
		time.Sleep(time.Second)
	}
}

func (w *worker) retriesThrice(ctx context.Context) {
	for range 3 {
		if err := w.poll(ctx); err == nil {
			return
		}
	}
}

func (w *worker) onlyEOF(ctx context.Context) {
	for {
		if err := w.poll(ctx); errors.Is(err, io.EOF) { // want "tries again forever"
			return
		} else if err != nil {
			continue
		}
	}
}

func (w *worker) checksError(ctx context.Context) {
	for {
		if err := w.poll(ctx); errors.Is(err, context.Canceled) {
			return
		} else if err != nil {
			continue
		}
	}
}

func (w *worker) ownTimeouts() {
	for {
		ctx, stop := context.WithTimeout(context.Background(), time.Second)
		if err := w.poll(ctx); err != nil {
			log.Print(err)
		}
		stop()
	}
}

func (w *worker) flag(ctx context.Context, use func(int)) {
	for running := true; running; {
		select {
		case j := <-w.jobs:
			use(j)
		case <-ctx.Done():
			running = false
		}
	}
}

func (w *worker) disabled(ctx context.Context, halt func()) {
	done := ctx.Done()
	for {
		select {
		case <-w.jobs:
			return
		case <-done:
			halt()
			done = nil
		}
	}
}

func (w *worker) notDisabled(ctx context.Context, halt func()) {
	for {
		select {
		case <-w.jobs:
			return
		case <-ctx.Done(): // want "goes on"
			halt()
		}
	}
}

func keepsWorking(ctx context.Context, xs []int, use func(int)) error {
	for _, x := range xs {
		select {
		case <-ctx.Done():
			break // want "goes on"
		default:
		}
		use(x)
	}
	return ctx.Err()
}

func skipsTheRest(ctx context.Context, outs []chan int) {
	for _, out := range outs {
		select {
		case out <- 1:
		case <-ctx.Done():
		}
	}
}

func innerLoopOnly(ctx context.Context, xs []int, use func(int)) {
	for {
		for _, x := range xs {
			if ctx.Err() != nil {
				break // want "goes on"
			}
			use(x)
		}
	}
}

type reply struct{ err error }

func ask(ctx context.Context) *reply {
	select {
	case <-ctx.Done():
		return &reply{ctx.Err()}
	default:
		return &reply{}
	}
}

func errorInResult(ctx context.Context, read func(*reply) error) error {
	for {
		if err := read(ask(ctx)); err != nil {
			return err
		}
	}
}

func disabledByHelper(ctx context.Context, jobs chan int) {
	done, stopping := ctx.Done(), false
	stop := func() {
		if len(jobs) == 0 && !stopping {
			stopping, done = true, nil
		}
	}
	for {
		select {
		case <-jobs:
			return
		case <-done:
			stop()
		}
	}
}

func newWorker(ctx context.Context) *worker { return &worker{done: ctx.Done()} }

func (w *worker) doneInField() {
	for {
		select {
		case <-w.jobs:
		case <-w.done: // want "goes on"
		}
	}
}

func (w *worker) ticks(ctx context.Context) {
	for range time.Tick(time.Second) {
		if err := w.poll(ctx); err != nil { // want "tries again forever"
			log.Print(err)
		}
	}
}

func (w *worker) continues(ctx context.Context, use func(int)) {
	for j := range w.jobs {
		select {
		case <-ctx.Done():
			continue
		default:
		}
		use(j)
	}
}

func (w *worker) fieldFlag(ctx context.Context, state *struct{ stopped bool }) {
	for !state.stopped {
		select {
		case <-w.jobs:
		case <-ctx.Done():
			state.stopped = true
		}
	}
}

func (w *worker) backsOff(ctx context.Context) error {
	for {
		err := w.poll(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done(): // want "goes on"
		}
	}
}

func closesItsOwnQuit(ctx context.Context, quit chan struct{}, once *sync.Once) {
	for {
		select {
		case <-quit:
			return
		case <-ctx.Done():
			once.Do(func() { close(quit) })
		}
	}
}

func (w *worker) panicsOnError(ctx context.Context, must func(error)) {
	for {
		err := w.poll(ctx)
		if err == io.EOF {
			return
		}
		must(err)
	}
}

func (w *worker) twoPhases(polite, forced context.Context) {
	for ctx := polite; ; {
		if err := w.poll(ctx); err != nil {
			if forced.Err() != nil {
				return
			}
			if draining := polite.Err() != nil; !draining {
				return
			}
			ctx = forced
		}
	}
}

func quietOnShutdown(ctx context.Context, failures []error, note, warn func(error)) {
	for _, err := range failures {
		note(err)
		if ctx.Err() == nil {
			warn(err)
		}
		if err != io.EOF {
			note(nil)
		}
	}
}

type order struct{ own, shared context.Context }

func (o order) context() context.Context {
	if o.own != nil {
		return o.own
	}
	return o.shared
}

func eachHasItsOwn(orders []order, fail, keep func()) {
	for _, o := range orders {
		ended := false
		select {
		case <-o.context().Done():
			ended = true
		default:
		}
		keep()
		if ended {
			fail()
		}
	}
}

func (w *worker) oneFindingForOneCase(ctx context.Context) (last error) {
	for {
		select {
		case <-w.jobs:
			return last
		case <-ctx.Done(): // want "goes on"
			if err := ctx.Err(); !errors.Is(err, context.Canceled) {
				last = err
			}
		}
	}
}

func oneWorkerOfMany(workers []*worker) {
	for _, w := range workers {
		go func() {
			for {
				select {
				case <-w.jobs:
				case <-w.ctx.Done(): // want "goes on"
				}
			}
		}()
	}
}

func hotUntilAnotherEnds(ctx, other context.Context, work func()) {
	for {
		if other.Err() != nil {
			return
		}
		if ctx.Err() != nil {
			continue // want "goes on"
		}
		work()
	}
}

var Program context.Context

func (w *worker) asLongAsTheProgram() {
	for {
		w.poll(Program)
		time.Sleep(time.Hour)
	}
}

func drainsAfterTheCancel(ctx context.Context, in <-chan int, use, drop func(int)) {
	for v := range in {
		select {
		case <-ctx.Done():
			drop(v)
			continue
		default:
		}
		use(v)
	}
}

type link struct{ ctx context.Context }

func (l *link) write() error {
	select {
	case <-l.ctx.Done():
		return io.ErrClosedPipe
	default:
		return nil
	}
}

func endsByAnotherContext(ctx context.Context, l *link, frames <-chan int) {
	for {
		select {
		case <-frames:
			if err := l.write(); err != nil {
				log.Print(err)
			}
		case <-ctx.Done():
			return
		}
	}
}

type feed interface{ Next() (int, error) }

func nextCallEndsIt(ctx context.Context, open func(context.Context) feed, use func(int)) {
	in := open(ctx)
	for {
		select {
		case <-ctx.Done():
			break
		default:
		}
		v, err := in.Next()
		if err != nil {
			return
		}
		use(v)
	}
}

func failsOnlyByChance(ctx context.Context, xs []int, use func(int) error) error {
	for _, x := range xs {
		select {
		case <-ctx.Done():
			break // want "goes on"
		default:
		}
		if err := use(x); err != nil {
			return err
		}
	}
	return nil
}

type service struct {
	ctx     context.Context
	running atomic.Bool
}

func (s *service) stoppedByAFlagToo(db *sql.DB) {
	s.running.Store(true)
	for s.running.Load() {
		db.PingContext(s.ctx)
	}
}

func sureOnlyOfKnownCode(ctx context.Context, db *sql.DB, w *worker) {
	go func() {
		for {
			w.poll(ctx) // want "^unsure: once the context"
		}
	}()
	for {
		db.PingContext(ctx) // want "^once the context"
	}
}
