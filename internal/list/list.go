// Package list is a doubly linked list whose items hold their own links. Unlike
// container/list, it is typed and never allocates.
package list

// A List is a list of items of type T. The zero value is an empty list. It is not
// safe for concurrent use.
type List[T any] struct {
	head, tail *Link[T]
	len        int
}

// A Link is an item's place in a [List]. It is meant to be a field of T. An item
// needs one Link for each list that it can be in at the same time.
type Link[T any] struct {
	prev, next *Link[T]
	item       *T // nil while the link is in no list
}

// InList reports whether n is in a list.
func (n *Link[T]) InList() bool { return n.item != nil }

// Len returns the number of items in l.
func (l *List[T]) Len() int { return l.len }

// Front returns the first item, or nil if l is empty.
func (l *List[T]) Front() *T {
	if l.head == nil {
		return nil
	}
	return l.head.item
}

// Back returns the last item, or nil if l is empty.
func (l *List[T]) Back() *T {
	if l.tail == nil {
		return nil
	}
	return l.tail.item
}

// PushBack adds item to the end of l, using the link n, which must be in no list.
func (l *List[T]) PushBack(n *Link[T], item *T) {
	n.prev, n.item = l.tail, item
	if l.tail == nil {
		l.head = n
	} else {
		l.tail.next = n
	}
	l.tail = n
	l.len++
}

// Remove removes the item whose link is n, which must be in l.
func (l *List[T]) Remove(n *Link[T]) {
	if n.prev == nil {
		l.head = n.next
	} else {
		n.prev.next = n.next
	}
	if n.next == nil {
		l.tail = n.prev
	} else {
		n.next.prev = n.prev
	}
	*n = Link[T]{}
	l.len--
}

// All is an iter.Seq over the items, from front to back. The list must not change
// during the iteration.
func (l *List[T]) All(yield func(*T) bool) {
	for n := l.head; n != nil && yield(n.item); {
		n = n.next
	}
}
