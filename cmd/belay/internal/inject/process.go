package inject

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/belay/belay/cmd/belay/internal/inject/agent/protocol"
)

const (
	maxOutput = 1 << 20   // how much of the end of a process's output is kept
	maxEvent  = 128 << 20 // the runtime limits a dump of goroutines to 64 MiB
)

// A process is a running test binary.
type process struct {
	events <-chan protocol.Event // closed when the process has ended

	cmd      *exec.Cmd
	marker   string // an entry of its environment that no other run has
	requests io.WriteCloser
	output   tail
	killed   chan struct{}
	running  sync.WaitGroup
}

// startProcess starts cmd, with marker added to its environment.
func startProcess(cmd *exec.Cmd, marker string) (*process, error) {
	events := make(chan protocol.Event)
	p := &process{events: events, cmd: cmd, marker: marker, killed: make(chan struct{})}
	stdout, toStdout := io.Pipe()
	cmd.Stdout, cmd.Stderr, cmd.Env = toStdout, &p.output, append(cmd.Env, marker)
	cmd.WaitDelay = time.Second // for a child that outlives the kill, and holds a pipe open
	setProcessGroup(cmd)
	var err error
	if p.requests, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.running.Go(func() {
		_ = cmd.Wait() // the events and the output say how it ended
		toStdout.Close()
	})
	p.running.Go(func() {
		defer close(events)
		defer stdout.Close()
		readEvents(stdout, func(e protocol.Event) {
			select {
			case events <- e:
			case <-p.killed:
			}
		})
	})
	return p, nil
}

// readEvents passes over every line that is not an event, however long it is.
func readEvents(r io.Reader, yield func(protocol.Event)) {
	var line []byte
	for lines := bufio.NewReader(r); ; {
		part, err := lines.ReadSlice('\n')
		if len(line) > 0 && len(line) < maxEvent || bytes.HasPrefix(part, []byte(protocol.EventPrefix)) {
			line = append(line, part...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case err != nil:
			return
		}
		var e protocol.Event
		if len(line) > 0 && json.Unmarshal(line[len(protocol.EventPrefix):], &e) == nil {
			yield(e)
		}
		line = line[:0]
	}
}

// requestSnapshot asks for a snapshot event. If the process has ended, its events
// end instead.
func (p *process) requestSnapshot() { _, _ = p.requests.Write([]byte{0}) }

// release lets a process whose test has finished go on and exit.
func (p *process) release() { p.requests.Close() }

// kill ends the process and all that it started, and returns the end of its output.
func (p *process) kill() string {
	close(p.killed)
	killProcessGroup(p.cmd.Process)
	for _, pid := range processesWith(p.marker) {
		if child, err := os.FindProcess(pid); err == nil {
			_ = child.Kill() // it may have exited
			_ = child.Release()
		}
	}
	p.running.Wait()
	return string(p.output)
}

// A tail keeps at least the last maxOutput bytes that are written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	if len(*t) > 2*maxOutput {
		*t = append((*t)[:0], (*t)[len(*t)-maxOutput:]...)
	}
	*t = append(*t, p...)
	return len(p), nil
}
