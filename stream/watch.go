package stream

// A Watch holds the latest value of something, such as a configuration, and tells its
// subscribers when that changes. A slow subscriber skips the values in between. If each
// must see them all, use a [Broadcast].
//
// Subscribers share the values, and no hook sees one that is replaced. So a Watch is for
// values that need no cleanup, and that nobody changes once they are stored.
//
// A Watch starts no goroutine. It is safe for concurrent use. The zero value is not
// usable.
type Watch[T any] struct {
	latest Broadcast[T] // has capacity 1, and is never empty
}

// NewWatch returns a Watch that holds v.
func NewWatch[T any](v T) *Watch[T] {
	return &Watch[T]{latest: Broadcast[T]{ring: []T{v}, sent: 1}}
}

// Load returns the current value, even after Close.
func (w *Watch[T]) Load() T {
	w.latest.mu.Lock()
	defer w.latest.mu.Unlock()
	return w.latest.ring[0]
}

// Store replaces the value with v. Values are not compared, so every call counts as a
// change. Store never waits. After Close it does nothing.
func (w *Watch[T]) Store(v T) {
	_ = w.latest.Send(v) // it fails only after Close
}

// Subscribe returns a stream whose first pull returns the current value at once. Each
// later pull waits until Store has been called since the pull before, and returns the
// value that is current then. Closing the stream closes neither w nor any other
// subscriber.
//
// # Cancel safety
//
// The stream reads the value only in the call of Next or Poll that returns it, and leaves
// no pull pending. So the value is never stale, even after a canceled Next, or a select
// that another case won. That does not hold for the stream of an operator that pulls
// ahead of its consumer, as [Map] and [Batch] do, and as [Until] does in a select.
func (w *Watch[T]) Subscribe() *Stream[T] {
	sub := &subscriber[T]{b: &w.latest}
	return sub.stream()
}

// Close ends w. Each subscriber, including a later one, gets the last value if it has not
// yet pulled it, and then io.EOF. Close never waits, and a second call does nothing.
func (w *Watch[T]) Close() { w.latest.Close() }
