package lib

type Writer struct {
	Written int
	Done    chan struct{}
}

// Start runs a goroutine that keeps its own books.
func Start() *Writer {
	w := &Writer{Done: make(chan struct{})}
	go func() { w.Written++; close(w.Done) }()
	return w
}
