package pool

import "github.com/belay/belay/internal/await"

// This file takes a job from its arrival to its first slot, or out again.

// enter starts j, queues it, puts it at the door, or refuses it with an error.
// It returns which, as j's state at that moment.
func (p *Pool) enter(j *job) (state, error) {
	nested := p.nested(j.caller)
	p.mu.Lock()
	err := p.place(j, nested)
	if err != nil {
		p.rejected++
	}
	state := j.state
	p.mu.Unlock()
	if state == running {
		j.start()
	}
	return state, err
}

// admission ends a Submit's wait at the door, which returned err, and returns nil
// if j was accepted. If a cancel raced that, whichever took p.mu first stands.
func (p *Pool) admission(j *job, err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if j.state == atDoor {
		p.drop(j, err)
	}
	if j.state == outside {
		return j.err
	}
	return nil
}

func (p *Pool) onExpiry() {
	p.mu.Lock()
	defer p.unlock()
	p.expire()
	p.rang(&p.expiry)
	if j := p.byAge.front(); j != nil {
		p.arm(&p.expiry, p.cfg.MaxWait-(p.now()-j.queuedAt))
	}
}

// The methods below need p.mu.

func (p *Pool) place(j *job, nested bool) error {
	switch full := p.byAge.len == p.cfg.Queue; {
	case p.closed:
		return ErrClosed
	case nested && (j.submission == nil || full && !p.cfg.Shed):
		return ErrNested
	case p.running.len < p.cfg.Workers: // it overtakes nobody, by invariant 2
		p.grant(j)
	case !full:
		p.enqueue(j)
	case !p.cfg.Shed:
		if j.submission != nil {
			j.submission.waited = true
			j.makeWake()
		}
		j.state = atDoor
		p.door.push(j)
	default:
		victim := p.queue.victim(j.client())
		if victim == nil {
			return ErrOverloaded
		}
		p.rejected++
		p.drop(victim, ErrOverloaded)
		p.enqueue(j)
	}
	return nil
}

func (p *Pool) enqueue(j *job) {
	j.state, j.queuedAt = queued, p.now()
	p.queue.push(j)
	p.byAge.push(&j.inPool, j)
	if p.cfg.MaxWait > 0 {
		p.arm(&p.expiry, p.cfg.MaxWait) // if it is set, then for an older job
	}
	if j.submission != nil {
		j.submission.queued = j
		p.watchOver(j)
	}
}

func (p *Pool) dequeue(j *job) {
	p.queue.remove(j)
	p.byAge.remove(&j.inPool)
	if j.submission != nil {
		j.submission.queued = nil
		p.unwatch(j)
	}
}

func (p *Pool) leaveDoor(j *job) {
	p.door.remove(j)
	if j.submission != nil {
		j.wake <- struct{}{}
	}
}

// drop fails a job that is at the door or queued. The caller counts it, and sees
// to invariant 3.
func (p *Pool) drop(j *job, err error) {
	if j.state == atDoor {
		p.leaveDoor(j)
		j.state = outside
	} else {
		p.dequeue(j)
		j.state = over
	}
	j.work.settle(j, j.ctx.end(err)) // a failure has no hook to run
}

// withdraw fails a canceled job with err, unless it has started or failed already.
func (p *Pool) withdraw(j *job, err error) {
	if j.state == queued {
		p.canceled++
	}
	if j.state == queued || j.state == atDoor {
		p.drop(j, err)
		p.admit()
	}
}

// admit restores invariant 3. Clients take turns at the door too, or else one
// with many callers waiting there would keep the others out of the queue.
func (p *Pool) admit() {
	for !p.door.empty() && p.byAge.len < p.cfg.Queue {
		j := p.door.front()
		if err := await.Err(j.caller); err != nil { // often the very cancel that made room
			p.drop(j, err)
			continue
		}
		p.door.pass()
		p.leaveDoor(j)
		p.enqueue(j)
	}
}

// expire fails the jobs that have been queued for MaxWait.
func (p *Pool) expire() {
	now := p.now()
	for j := p.byAge.front(); j != nil && now-j.queuedAt >= p.cfg.MaxWait; j = p.byAge.front() {
		p.rejected++
		p.drop(j, ErrOverloaded)
	}
	p.admit()
}
