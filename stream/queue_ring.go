package stream

// A queueRing is a first-in, first-out buffer that grows as needed, so that a
// generous capacity costs nothing until it is used. The zero value is empty.
type queueRing[T any] struct {
	slots     []T // its length is 0 or a power of two
	head, len int
}

func (r *queueRing[T]) push(v T) {
	if r.len == len(r.slots) {
		r.grow()
	}
	r.slots[(r.head+r.len)&(len(r.slots)-1)] = v
	r.len++
}

func (r *queueRing[T]) pop() T {
	var zero T
	v := r.slots[r.head]
	r.slots[r.head] = zero // for the garbage collector
	r.head = (r.head + 1) & (len(r.slots) - 1)
	r.len--
	return v
}

func (r *queueRing[T]) grow() {
	slots := make([]T, max(1, 2*len(r.slots)))
	n := copy(slots, r.slots[r.head:])
	copy(slots[n:], r.slots[:r.head])
	r.slots, r.head = slots, 0
}
