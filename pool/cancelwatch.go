package pool

import (
	"context"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/list"
)

// A watch takes submitted jobs out of the queue when their callers' context
// ends. Jobs that come in a row under one Done channel share a watch, so a loop
// of Submits costs one context.AfterFunc, and its cancel one goroutine.
type cancelWatch struct {
	done <-chan struct{}
	jobs list.List[job]
	stop func() bool
}

// watchOver starts watching a job that has entered the queue. It needs p.mu.
func (p *Pool) watchCancel(j *job) {
	done := j.caller.Done()
	if done == nil {
		return
	}
	if p.lastWatch == nil || p.lastWatch.done != done {
		w := &cancelWatch{done: done}
		w.stop = context.AfterFunc(j.caller, func() { p.onCancel(w) })
		p.lastWatch = w
		p.goroutines++
	}
	j.cancelWatch = p.lastWatch
	j.cancelWatch.jobs.PushBack(&j.watchLink, j)
}

// unwatch undoes watchOver, and ends a watch with its last job. It needs p.mu.
func (p *Pool) unwatchCancel(j *job) {
	w := j.cancelWatch
	if w == nil {
		return
	}
	j.cancelWatch = nil
	if w.jobs.Remove(&j.watchLink); w.jobs.Len() > 0 {
		return
	}
	if p.lastWatch == w {
		p.lastWatch = nil
	}
	if w.stop() {
		p.goroutines--
	}
}

func (p *Pool) onCancel(w *cancelWatch) {
	p.mu.Lock()
	defer p.unlock()
	for j := w.jobs.Front(); j != nil; j = w.jobs.Front() {
		p.canceled++
		p.failWaiting(j, await.Err(j.caller)) // j.ctx may not have heard yet
	}
	p.fillQueue()
	p.goroutines--
}
