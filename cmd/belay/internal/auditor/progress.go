package auditor

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	progressDelay  = time.Second // a shorter run shows no progress
	redrawInterval = 200 * time.Millisecond
)

// A progress shows the state of an audit on one line of a terminal, and erases
// that line when it stops.
type progress struct {
	text    atomic.Pointer[string]
	stopped chan struct{}
	drawing sync.WaitGroup
}

// startProgress returns a progress that draws on w, if that is a terminal.
func startProgress(w io.Writer) *progress {
	p := newProgress()
	if isTerminal(w) {
		p.drawing.Go(func() { p.draw(w) })
	}
	return p
}

func newProgress() *progress {
	p := &progress{stopped: make(chan struct{})}
	p.text.Store(new("finding packages"))
	return p
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return false
	}
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

func (p *progress) update(done, total, imports int) {
	p.text.Store(new(fmt.Sprintf("%d of %d packages, %d imported", done, total, imports)))
}

// stop erases the line, and waits until that is done.
func (p *progress) stop() {
	close(p.stopped)
	p.drawing.Wait()
}

// draw redraws the line until p stops. It uses no escape sequences, because
// some consoles do not support them.
func (p *progress) draw(w io.Writer) {
	start, width := time.Now(), 0
	for pause := progressDelay; ; pause = redrawInterval {
		select {
		case <-time.After(pause):
			line := fmt.Sprintf("belay audit: %s, %v", *p.text.Load(), time.Since(start).Truncate(time.Second))
			width = max(width, len(line))
			fmt.Fprintf(w, "\r%-*s", width, line)
		case <-p.stopped:
			if width > 0 {
				fmt.Fprintf(w, "\r%*s\r", width+len("^C"), "")
			}
			return
		}
	}
}
