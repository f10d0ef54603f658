package pool

// A list is doubly linked through links that its items carry, so that joining
// and leaving allocate nothing, as they would in container/list. The zero value
// is empty.
type list[T any] struct {
	head, tail *link[T]
	len        int
}

// A link is an item's place in at most one list at a time.
type link[T any] struct {
	prev, next *link[T]
	item       *T
}

func (l *list[T]) push(n *link[T], item *T) {
	n.prev, n.item = l.tail, item
	if l.tail == nil {
		l.head = n
	} else {
		l.tail.next = n
	}
	l.tail = n
	l.len++
}

func (l *list[T]) remove(n *link[T]) {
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
	n.prev, n.next = nil, nil
	l.len--
}

// front returns the first item, or nil.
func (l *list[T]) front() *T {
	if l.head == nil {
		return nil
	}
	return l.head.item
}

// all is an iter.Seq over the items. The list must not change meanwhile.
func (l *list[T]) all(yield func(*T) bool) {
	for n := l.head; n != nil && yield(n.item); {
		n = n.next
	}
}
