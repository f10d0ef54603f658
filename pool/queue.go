package pool

import (
	"context"

	"github.com/belay/belay/internal/await"
)

// This file takes a job from its arrival to its first slot, or out again.

// enter starts j, queues it, puts it at the door, or refuses it with an error.
// It returns j.wake if the caller is to wait for that, watching its context.
func (p *Pool) enter(j *job, nested bool) (wake <-chan struct{}, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch full := p.byAge.len == p.cfg.Queue; {
	case p.closed:
		err = ErrClosed
	case nested && (!j.detached || full && !p.cfg.Shed):
		err = ErrNested
	case p.running.len < p.cfg.Workers: // it overtakes nobody, by invariant 2
		p.grant(j)
		return nil, nil
	case !full:
		p.enqueue(j)
	case !p.cfg.Shed:
		j.state = atDoor
		p.door.push(j)
	default:
		if victim := p.queue.victim(j.client); victim != nil {
			p.rejected++
			p.drop(victim, ErrOverloaded)
			p.enqueue(j)
		} else {
			err = ErrOverloaded
		}
	}
	if err != nil {
		p.rejected++
		return nil, err
	}
	if !j.detached || j.state == atDoor {
		j.wake = make(chan struct{})
	}
	return j.wake, nil
}

// accepted ends a Submit's wait at the door, which returned err. If a cancel
// raced the admission, whichever took p.mu first stands.
func (p *Pool) accepted(j *job, err error) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if j.state == atDoor {
		p.drop(j, err)
	}
	return j.state != outside
}

// withdraw fails j with err, unless it has started or failed already.
func (p *Pool) withdraw(j *job, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if j.state == queued {
		p.canceled++
	}
	if j.state == queued || j.state == atDoor {
		p.drop(j, err)
		p.admit()
	}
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

func (p *Pool) enqueue(j *job) {
	j.state, j.queuedAt = queued, p.now()
	p.queue.push(j)
	p.byAge.push(&j.inPool, j)
	if p.cfg.MaxWait > 0 {
		p.arm(&p.expiry, p.cfg.MaxWait) // if it is set, then for an older job
	}
	if j.detached {
		p.owned++
		j.unwatch = context.AfterFunc(j, func() {
			p.withdraw(j, await.Err(j))
			p.disown()
		})
	}
}

func (p *Pool) dequeue(j *job) {
	p.queue.remove(j)
	p.byAge.remove(&j.inPool)
	if j.unwatch != nil && j.unwatch() {
		p.owned--
	}
	j.unwatch = nil
}

func (p *Pool) leaveDoor(j *job) {
	p.door.remove(j)
	if j.detached {
		close(j.wake)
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
	j.work.settle(j.end(err))
}

// admit restores invariant 3. Clients take turns at the door too, or else one
// with many callers waiting there would keep the others out of the queue.
func (p *Pool) admit() {
	for !p.door.empty() && p.byAge.len < p.cfg.Queue {
		j := p.door.pass()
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
