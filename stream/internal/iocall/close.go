package iocall

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/stream/internal/ioerr"
)

// StuckAfter is how long Close waits for calls that it cannot interrupt.
const StuckAfter = time.Second

// ErrStuck is stream.ErrStuck.
var ErrStuck = errors.New("stream: a pending call could not be interrupted")

// Close interrupts the pending call, closes t.Closer, and waits for both. After a
// second it gives up with [ErrStuck].
//
// The first caller of Close or Shutdown passes the outcome to finish, without
// holding t.Mu. Every caller waits for that, and returns what finish returned.
func (t *Tracker) Close(finish func(error) error) error {
	t.mayGiveUp.Set()
	return t.Shutdown(context.Background(), finish)
}

// Shutdown is like [Tracker.Close], but waits beyond the second for as long as ctx
// is not done. It still gives up when a concurrent Close or Shutdown does.
func (t *Tracker) Shutdown(ctx context.Context, finish func(error) error) error {
	t.Mu.Lock()
	first := !t.closed.Swap(true)
	t.Interrupt()
	t.Notify()
	var callChanged <-chan struct{}
	if first && t.pending {
		callChanged = t.Changed()
	}
	t.Mu.Unlock()

	if first {
		t.closeErr = finish(t.closeAndWait(ctx, callChanged))
		t.closeDone.Set()
	}
	if !t.closeDone.IsSet() && await.Wait(ctx, t.closeDone.Chan()) != nil {
		t.mayGiveUp.Set()
		<-t.closeDone.Chan()
	}
	return t.closeErr
}

// closeAndWait closes t.Closer in a goroutine, because that can block too. For
// example, the Close of an HTTP/1 request body waits for the pending Read.
// callChanged is nil if no call is pending.
func (t *Tracker) closeAndWait(ctx context.Context, callChanged <-chan struct{}) (err error) {
	var closed chan error
	if t.Closer != nil {
		result := make(chan error, 1)
		report := func(err error) { result <- err }
		go Run(func() { report(ioerr.IgnoreClosed(t.Closer.Close())) }, report)
		closed = result
	}
	limit := time.NewTimer(StuckAfter)
	defer limit.Stop()
	var giveUp, canceled <-chan struct{} // nil until the limit has passed
	for closed != nil || callChanged != nil {
		await.Parking(ctx)
		select {
		case err = <-closed:
			closed = nil
			continue
		case <-callChanged:
			callChanged = t.changedIfPending()
			continue
		case <-limit.C:
			giveUp, canceled = t.mayGiveUp.Chan(), ctx.Done()
			continue
		case <-giveUp:
		case <-canceled:
		}
		// If the whole process was suspended, the calls may have returned as well.
		if len(closed) == 0 && closed != nil || t.changedIfPending() != nil {
			return ioerr.Join(ErrStuck, err)
		}
	}
	return err
}

// changedIfPending returns a channel to wait on, or nil if no call is pending.
func (t *Tracker) changedIfPending() <-chan struct{} {
	t.Mu.Lock()
	defer t.Mu.Unlock()
	if !t.pending {
		return nil
	}
	return t.Changed()
}
