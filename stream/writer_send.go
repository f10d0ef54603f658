package stream

// How a Writer sends.
//
//  1. A message is accepted by being appended to queued, whole, under call.mu. No
//     context reaches the destination, so a cancel cannot tear one.
//  2. The unsent bytes are sending and then queued. While there are any, a call is
//     pending, unless the Writer has failed or is closed.
//  3. Writers wait only while BufferSize bytes are unsent: whoever lowers the count
//     admits them, under the same lock. So a newcomer who finds room passes nobody.
//  4. An idle Writer has no goroutine and no buffer.

import (
	"context"
	"io"
	"time"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/stream/internal/ioerr"
)

// burstGap is about the cost of a system call. A message that follows a send
// sooner than this is taken for part of a burst, and is left to a goroutine so
// that the rest can join it. A lone message goes out from its caller.
const burstGap = 2 * time.Microsecond

// unsent needs call.mu.
func (w *Writer) unsent() int { return w.sending.len() + w.queued.len() }

// write waits for room and accepts m. It is no await point of its own.
func (w *Writer) write(ctx context.Context, m outgoing) error {
	if len(m.body) > w.opts.maxSize {
		return w.opts.tooLong()
	}
	c := &w.call
	c.mu.Lock()
	err := w.err
	switch {
	case w.refusing:
		err = ErrClosed
	case err != nil:
	case w.unsent() >= w.opts.bufferSize:
		_, err = w.waiting.Wait(ctx, &c.mu, m)
		return err
	default:
		m.appendTo(&w.queued)
		if !c.pending && w.unsent() > 0 {
			w.startSending()
		}
	}
	c.mu.Unlock()
	return err
}

// startSending needs call.mu, and releases it for an attempt that cannot block.
func (w *Writer) startSending() {
	w.call.pending = true
	if w.socket != nil && time.Since(w.idleSince) >= burstGap {
		p := w.nextBatch()
		w.call.mu.Unlock()
		n, err := w.socket.tryWrite(p)
		w.call.mu.Lock()
		if !w.wrote(n, err) {
			return
		}
	}
	go guardCall(w.send, func(err error) {
		w.call.mu.Lock()
		defer w.call.mu.Unlock()
		w.wrote(0, err)
	})
}

// send is the pending call: it writes until nothing is left.
func (w *Writer) send() {
	c := &w.call
	c.mu.Lock()
	for more := w.wrote(0, nil); more; { // Close may have come first
		p := w.nextBatch()
		c.mu.Unlock()
		n, err := w.dst.Write(p)
		if n < 0 || n > len(p) {
			n, err = 0, ioerr.Join(ioerr.BadCount("Write", n, len(p)), err)
		} else if n < len(p) && err == nil {
			err = io.ErrShortWrite
		}
		c.mu.Lock()
		more = w.wrote(n, err)
	}
	c.mu.Unlock()
}

// nextBatch returns the bytes to write next. It needs call.mu.
func (w *Writer) nextBatch() []byte {
	if w.sending.len() == 0 {
		w.sending, w.queued = w.queued, w.sending
	}
	return w.sending.bytes()
}

// wrote records the result of a write. It tells whether the pending call is to go
// on, and ends it if not. It needs call.mu.
func (w *Writer) wrote(n int, err error) (more bool) {
	c := &w.call
	w.sent += int64(n)
	if w.sending.start += n; w.sending.len() == 0 {
		w.sending.start, w.sending.end = 0, 0
	}
	if err != nil && !c.closed.Load() { // after Close, an error is Close's own doing
		w.err = err
		w.waiting.Dismiss(err)
	}
	for t := w.waiting.Front(); t != nil && w.unsent() < w.opts.bufferSize; t = w.waiting.Front() {
		t.Value.appendTo(&w.queued)
		w.waiting.Serve(t, nil)
	}
	if w.unsent() == 0 {
		w.sending.release()
		w.queued.release()
		if w.socket != nil {
			w.idleSince = time.Now()
		}
	} else if err == nil && !c.closed.Load() {
		if n > 0 {
			c.changed.Notify()
		}
		return true
	}
	c.returned()
	return false
}

// flush waits for the bytes that are unsent now. It is no await point of its own.
func (w *Writer) flush(ctx context.Context) error {
	c := &w.call
	c.mu.Lock()
	goal := w.sent + int64(w.unsent())
	err := w.stopped()
	for err == nil && w.sent < goal {
		changed := c.changed.Chan()
		c.mu.Unlock()
		if err := await.Wait(ctx, changed); err != nil {
			return err
		}
		c.mu.Lock()
		if w.sent < goal {
			err = w.stopped()
		}
	}
	c.mu.Unlock()
	return err
}

// stopped says why nothing more will be sent, if that is so. It needs call.mu.
func (w *Writer) stopped() error {
	if w.call.closed.Load() {
		return ErrClosed
	}
	return w.err
}

// refuse turns away the writers who wait, and all who come later.
func (w *Writer) refuse() {
	w.call.mu.Lock()
	defer w.call.mu.Unlock()
	w.refusing = true
	w.waiting.Dismiss(ErrClosed)
}
