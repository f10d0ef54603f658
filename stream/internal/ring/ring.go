// Package ring provides a first-in, first-out buffer.
package ring

// A Buffer is a first-in, first-out buffer that grows as needed, so that a queue
// with a large capacity uses memory only for the values that it has held. The zero
// value is empty.
type Buffer[T any] struct {
	slots     []T // its length is 0 or a power of two
	head, len int
}

// Len returns the number of values in r.
func (r *Buffer[T]) Len() int { return r.len }

// Push adds v after the other values.
func (r *Buffer[T]) Push(v T) {
	if r.len == len(r.slots) {
		r.grow()
	}
	r.slots[(r.head+r.len)&(len(r.slots)-1)] = v
	r.len++
}

// Pop removes and returns the oldest value. The buffer must not be empty.
func (r *Buffer[T]) Pop() T {
	var zero T
	v := r.slots[r.head]
	r.slots[r.head] = zero // for the garbage collector
	r.head = (r.head + 1) & (len(r.slots) - 1)
	r.len--
	return v
}

func (r *Buffer[T]) grow() {
	slots := make([]T, max(1, 2*len(r.slots)))
	n := copy(slots, r.slots[r.head:])
	copy(slots[n:], r.slots[:r.head])
	r.slots, r.head = slots, 0
}
