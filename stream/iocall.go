package stream

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/stream/internal/ioerr"
)

// stuckAfter is how long Close waits for calls that it cannot interrupt.
const stuckAfter = time.Second

// An ioCall owns the one Read, Write or Accept that a Reader, a Writer or a
// Listener may have pending, and gives the three their Close.
//
//  1. At most one call is pending, and none starts once closed is set.
//  2. mu is never held during a call, nor during any wait.
//  3. An interrupt is undone only after the call has returned. Any sooner, and
//     the call might miss it.
//  4. Whoever waits for the owner waits on changed, so Close wakes them all.
type ioCall struct {
	closer      io.Closer   // nil if there is nothing to close
	interrupter interrupter // nil if only closer can end a call

	mu          sync.Mutex  // also guards the owner's shared fields
	closed      atomic.Bool // set under mu
	pending     bool
	interrupted bool
	changed     await.Signal

	hurried   await.Latch // somebody who closes has no time left to wait
	closeErr  error       // fixed once closeDone is set
	closeDone await.Latch
}

// An interrupter makes a pending call return [os.ErrDeadlineExceeded], with no
// harm to what it reads or writes. Neither method blocks.
type interrupter interface {
	interrupt()
	resume()
}

// A deadlineSetter interrupts with a deadline in the past.
type deadlineSetter func(time.Time) error

// Setting a deadline fails only on what is closed or has none. Then the call
// returns by itself, or Close reports that it is stuck.
func (set deadlineSetter) interrupt() { _ = set(time.Unix(1, 0)) }
func (set deadlineSetter) resume()    { _ = set(time.Time{}) }

// guardCall runs a call into the user's reader, writer or listener, on a goroutine
// of ours. Nobody is certain to be waiting, so a panic crashes the program. After
// a Goexit, fail gets the error.
func guardCall(call func(), fail func(error)) {
	task.Guard(call, func(recovered any) {
		task.Crash(recovered)
		fail(task.ErrGoexit)
	})
}

// interrupt asks the pending call, if any, to return. It needs c.mu.
func (c *ioCall) interrupt() {
	if c.pending && !c.interrupted && c.interrupter != nil {
		c.interrupted = true
		c.interrupter.interrupt()
	}
}

// returned records the end of the pending call. It needs c.mu.
func (c *ioCall) returned() {
	if c.interrupted {
		c.interrupted = false
		c.interrupter.resume()
	}
	c.pending = false
	c.changed.Notify()
}

// close ends the pending call and closes c.closer. The first caller passes the
// outcome through finish, without c.mu, and every caller returns what that gave.
func (c *ioCall) close(finish func(error) error) error {
	c.hurried.Set()
	return c.shutdown(context.Background(), finish)
}

// shutdown is like close, but does not give up while ctx is live, unless another
// caller does.
func (c *ioCall) shutdown(ctx context.Context, finish func(error) error) error {
	c.mu.Lock()
	first := !c.closed.Swap(true)
	c.interrupt()
	c.changed.Notify()
	var returned <-chan struct{}
	if first && c.pending {
		returned = c.changed.Chan()
	}
	c.mu.Unlock()

	if first {
		c.closeErr = finish(c.closeAndWait(ctx, returned))
		c.closeDone.Set()
	}
	if !c.closeDone.IsSet() && await.Wait(ctx, c.closeDone.Chan()) != nil {
		c.hurried.Set()
		<-c.closeDone.Chan()
	}
	return c.closeErr
}

// closeAndWait closes in a goroutine, because Close can block too: that of an
// HTTP/1 request body waits for the pending Read.
func (c *ioCall) closeAndWait(ctx context.Context, returned <-chan struct{}) (err error) {
	var closed chan error
	if c.closer != nil {
		result := make(chan error, 1)
		report := func(err error) { result <- err }
		go guardCall(func() { report(ioerr.IgnoreClosed(c.closer.Close())) }, report)
		closed = result
	}
	limit := time.NewTimer(stuckAfter)
	defer limit.Stop()
	var hurried, canceled <-chan struct{} // nil until the limit has passed
	for closed != nil || returned != nil {
		await.Parking(ctx)
		select {
		case err = <-closed:
			closed = nil
			continue
		case <-returned:
			returned = c.whilePending()
			continue
		case <-limit.C:
			hurried, canceled = c.hurried.Chan(), ctx.Done()
			continue
		case <-hurried:
		case <-canceled:
		}
		// If the whole process was held up, the calls may have returned too.
		if len(closed) == 0 && closed != nil || c.whilePending() != nil {
			return ioerr.Join(ErrStuck, err)
		}
	}
	return err
}

// whilePending returns a channel to wait on, or nil if no call is pending.
func (c *ioCall) whilePending() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.pending {
		return nil
	}
	return c.changed.Chan()
}
