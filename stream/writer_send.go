package stream

// This file sends a Writer's messages. Invariants:
//
//  1. A message is accepted by appending all of it to queued while holding call.Mu.
//     No context reaches the destination, so a cancellation cannot cut a message.
//  2. The unsent bytes are those in sending, followed by those in queued. While there
//     are any, a call is pending, unless the Writer has failed or is closed.
//  3. Writes wait only while BufferSize or more bytes are unsent. The goroutine that
//     lowers that count accepts their messages without releasing the lock. So a new
//     write that finds room does not overtake one that is waiting.
//  4. An idle Writer has no goroutine, and no buffer but a very small one.

import (
	"context"
	"io"
	"time"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/stream/internal/iocall"
	"github.com/belay/belay/stream/internal/ioerr"
)

// burstGap is about the time that a system call takes. A message that arrives sooner
// than this after the last send is probably part of a burst. It is sent by a
// goroutine, so that the following messages can be combined with it. Any other
// message to a socket is sent directly by the goroutine that wrote it.
const burstGap = 2 * time.Microsecond

// now returns w's age. It reads only the monotonic clock, which costs half as much as
// time.Now.
func (w *Writer) now() time.Duration { return time.Since(w.epoch) }

// unsent returns the number of unsent bytes. call.Mu must be held.
func (w *Writer) unsent() int { return w.sending.Len() + w.queued.Len() }

// write waits for room and accepts m. The caller has already checked ctx.
func (w *Writer) write(ctx context.Context, m message) error {
	if len(m.body) > w.opts.maxSize {
		return w.opts.tooLong()
	}
	c := &w.call
	c.Mu.Lock()
	err := w.err
	switch {
	case w.closing:
		err = ErrClosed
	case err != nil:
	case w.unsent() >= w.opts.bufferSize:
		_, err = w.blockedWriters.Wait(ctx, &c.Mu, m)
		return err
	default:
		m.appendTo(&w.queued)
		if !c.Pending() && w.unsent() > 0 {
			w.startSending()
		}
	}
	c.Mu.Unlock()
	return err
}

// startSending begins a pending call. call.Mu must be held, and is released during a
// write that cannot block.
func (w *Writer) startSending() {
	w.call.Begin()
	if w.dst.Socket != nil && w.now() >= w.burstEnds {
		p := w.nextBatch()
		w.call.Mu.Unlock()
		n, err := w.dst.Socket.TryWrite(p)
		w.call.Mu.Lock()
		if !w.recordWrite(n, err) {
			return
		}
	}
	go iocall.Run(w.send, func(err error) {
		w.call.Mu.Lock()
		defer w.call.Mu.Unlock()
		w.recordWrite(0, err)
	})
}

// send is the body of the pending call. It writes until no unsent bytes are left.
func (w *Writer) send() {
	c := &w.call
	c.Mu.Lock()
	for more := w.recordWrite(0, nil); more; { // w may have been closed already
		p := w.nextBatch()
		c.Mu.Unlock()
		n, err := w.dst.Write(p)
		if n < 0 || n > len(p) {
			n, err = 0, ioerr.Join(ioerr.BadCount("Write", n, len(p)), err)
		} else if n < len(p) && err == nil {
			err = io.ErrShortWrite
		}
		c.Mu.Lock()
		more = w.recordWrite(n, err)
	}
	c.Mu.Unlock()
}

// nextBatch returns the bytes to write next. call.Mu must be held.
func (w *Writer) nextBatch() []byte {
	if w.sending.Len() == 0 {
		w.sending, w.queued = w.queued, w.sending
	}
	return w.sending.Bytes()
}

// recordWrite records the result of a write. It reports whether the pending call
// should write more, and otherwise ends that call. call.Mu must be held.
func (w *Writer) recordWrite(n int, err error) (more bool) {
	c := &w.call
	w.sent += int64(n)
	if w.sending.Discard(n); w.sending.Len() == 0 {
		w.sending.Reset()
	}
	if err != nil && !c.Closed() { // after Close, the error was caused by closing
		w.err = err
		w.blockedWriters.FailAll(err)
	}
	for t := w.blockedWriters.Front(); t != nil && w.unsent() < w.opts.bufferSize; t = w.blockedWriters.Front() {
		t.Value.appendTo(&w.queued)
		w.blockedWriters.Serve(t, nil)
	}
	if w.unsent() == 0 {
		w.sending.Release()
		w.queued.Release()
		w.sending, w.queued = w.queued, w.sending // so that single messages all use one buffer
		if w.dst.Socket != nil {
			w.burstEnds = w.now() + burstGap
		}
	} else if err == nil && !c.Closed() {
		if n > 0 {
			c.Notify()
		}
		return true
	}
	c.End()
	return false
}

// flush waits until the bytes that are unsent now have been sent. The caller has
// already checked ctx.
func (w *Writer) flush(ctx context.Context) error {
	c := &w.call
	c.Mu.Lock()
	goal := w.sent + int64(w.unsent())
	err := w.stopReason()
	for err == nil && w.sent < goal {
		changed := c.Changed()
		c.Mu.Unlock()
		if err := await.Wait(ctx, changed); err != nil {
			return err
		}
		c.Mu.Lock()
		if w.sent < goal {
			err = w.stopReason()
		}
	}
	c.Mu.Unlock()
	return err
}

// stopReason returns the reason why nothing more will be sent, or nil if sending can
// continue. call.Mu must be held.
func (w *Writer) stopReason() error {
	if w.call.Closed() {
		return ErrClosed
	}
	return w.err
}

// refuseWrites makes waiting writes and all later ones return ErrClosed.
func (w *Writer) refuseWrites() {
	w.call.Mu.Lock()
	defer w.call.Mu.Unlock()
	w.closing = true
	w.blockedWriters.FailAll(ErrClosed)
}
