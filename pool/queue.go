package pool

import "github.com/belay/belay/internal/await"

// This file handles a job from its arrival until it first gets a slot or fails.

// add starts j, queues it, makes it await room in the queue, or refuses it with an
// error. It returns the state in which it put j.
func (p *Pool) add(j *job) (state, error) {
	nested := j.isNested()
	p.mu.Lock()
	err := p.place(j, nested)
	if err != nil {
		p.rejected++
	}
	state := j.state
	p.mu.Unlock()
	if state == running && !j.isInline() {
		j.start()
	}
	return state, err
}

// waitForWake receives from j.wake, for a caller of Do or Inline whose job had to
// wait. If the caller's context ends before the job gets a slot, the job fails.
func (p *Pool) waitForWake(j *job) {
	if err := await.Wait(j.caller, j.wake); err != nil {
		p.mu.Lock()
		p.withdraw(j, err)
		p.mu.Unlock()
		<-j.wake
	}
}

// endWaitForRoom is called when Submit's wait for room has returned err. It
// returns nil if j was accepted. If acceptance races with a cancellation, the
// outcome is decided by whichever locks p.mu first.
func (p *Pool) endWaitForRoom(j *job, err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if j.state == awaitingRoom {
		p.failWaiting(j, err)
	}
	if j.state == notAccepted {
		return j.err
	}
	return nil
}

func (p *Pool) onExpiry() {
	p.mu.Lock()
	defer p.unlock()
	p.expire()
	p.timerDone(&p.expiry)
	if j := p.byAge.Front(); j != nil {
		p.startTimer(&p.expiry, p.cfg.MaxWait-(p.now()-j.queuedAt))
	}
}

// p.mu must be held to call the methods below.

func (p *Pool) place(j *job, nested bool) error {
	switch full := p.byAge.Len() == p.cfg.Queue; {
	case p.closed:
		return ErrClosed
	case nested && (j.submission == nil || full && !p.cfg.Shed):
		return ErrNested
	case p.hasFreeSlot(): // no job is waiting, by invariant 2
		p.grantSlot(j)
	case !full:
		p.enqueue(j)
	case !p.cfg.Shed:
		if j.submission != nil {
			j.submission.awaitedRoom = true
			j.makeWake()
		}
		j.state = awaitingRoom
		p.awaitingRoom.push(j)
	default:
		shed := p.queue.jobToShed(j.client())
		if shed == nil {
			return ErrOverloaded
		}
		p.rejected++
		p.failWaiting(shed, ErrOverloaded)
		p.enqueue(j)
	}
	return nil
}

func (p *Pool) enqueue(j *job) {
	j.state, j.queuedAt = queued, p.now()
	p.queue.push(j)
	p.byAge.PushBack(&j.poolLink, j)
	if p.cfg.MaxWait > 0 {
		p.startTimer(&p.expiry, p.cfg.MaxWait) // if already active, it is timing an older job
	}
	if j.submission != nil {
		j.submission.queued = j
		p.watchCancel(j)
	}
}

func (p *Pool) dequeue(j *job) {
	p.queue.remove(j)
	p.byAge.Remove(&j.poolLink)
	if j.submission != nil {
		j.submission.queued = nil
		p.unwatchCancel(j)
	}
}

func (p *Pool) stopAwaitingRoom(j *job) {
	p.awaitingRoom.remove(j)
	if j.submission != nil {
		j.wake <- struct{}{}
	}
}

// failWaiting fails a job that is awaiting room or queued. The caller updates the
// statistics and restores invariant 3.
func (p *Pool) failWaiting(j *job, err error) {
	if j.state == awaitingRoom {
		p.stopAwaitingRoom(j)
		j.state = notAccepted
	} else {
		p.dequeue(j)
		j.state = finished
	}
	if err = j.ctx.end(err); j.isInline() {
		j.wakeCaller(err)
	} else {
		j.work.settle(j, err) // a failure has no hook to run
	}
}

// withdraw fails a canceled job with err, unless it has already started or failed.
func (p *Pool) withdraw(j *job, err error) {
	if j.state == queued {
		p.canceled++
	}
	if j.state == queued || j.state == awaitingRoom {
		p.failWaiting(j, err)
		p.fillQueue()
	}
}

// fillQueue restores invariant 3. Clients also take turns for room in the queue.
// Otherwise a client with many waiting callers would keep the others out.
func (p *Pool) fillQueue() {
	for !p.awaitingRoom.empty() && p.byAge.Len() < p.cfg.Queue {
		j := p.awaitingRoom.front()
		if err := await.Err(j.caller); err != nil { // often the same cancellation that made room
			p.failWaiting(j, err)
			continue
		}
		p.awaitingRoom.rotate()
		p.stopAwaitingRoom(j)
		p.enqueue(j)
	}
}

// expire fails the jobs that have been queued for MaxWait.
func (p *Pool) expire() {
	now := p.now()
	for j := p.byAge.Front(); j != nil && now-j.queuedAt >= p.cfg.MaxWait; j = p.byAge.Front() {
		p.rejected++
		p.failWaiting(j, ErrOverloaded)
	}
	p.fillQueue()
}
