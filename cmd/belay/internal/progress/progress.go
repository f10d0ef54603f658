// Package progress shows the state of a long command on one line of a terminal.
package progress

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

const (
	delay          = time.Second // a shorter run shows no progress
	redrawInterval = 200 * time.Millisecond

	// maxWidth fits a terminal of 80 columns. A line that wraps cannot be redrawn.
	maxWidth = 77
)

// Show keeps a line of w up to date with the result of text, which it calls on
// another goroutine. If w is not a terminal, it does nothing. The function that
// it returns erases the line, and waits until that is done.
func Show(w io.Writer, text func() string) (stop func()) {
	if !isTerminal(w) {
		return func() {}
	}
	return show(w, text)
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return false
	}
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// show uses no escape sequences, because not every console knows them.
func show(w io.Writer, text func() string) (stop func()) {
	stopped := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		width := 0
		for pause := delay; ; pause = redrawInterval {
			select {
			case <-time.After(pause):
				line := text()
				line = line[:min(len(line), maxWidth)]
				width = max(width, len(line))
				fmt.Fprintf(w, "\r%-*s", width, line)
			case <-stopped:
				if width > 0 {
					fmt.Fprintf(w, "\r%*s\r", width+len("^C"), "")
				}
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(stopped)
		drawing.Wait()
	})
}
