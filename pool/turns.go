package pool

import "container/heap"

// turns is a line of jobs in which clients take turns. The zero value is empty.
type turns struct {
	order list[lane]       // the lanes that have jobs; the front one is next
	lanes map[string]*lane // the same, by client
	grown bool             // lanes has outgrown a map's smallest size
	spare *lane            // saves an allocation when a line often runs empty

	ranked bool // whether to keep byLen
	byLen  ranking
}

// A lane is one client's jobs in a line, oldest first.
type lane struct {
	jobs list[job]
	turn link[lane]
	rank int // index in byLen
}

func (t *turns) empty() bool { return t.order.len == 0 }

// front returns the job whose turn it is, or nil.
func (t *turns) front() *job {
	if t.empty() {
		return nil
	}
	return t.order.front().jobs.front()
}

// pass sends the client at the front to the back, and returns the job that was
// next. The caller removes that job.
func (t *turns) pass() *job {
	l := t.order.front()
	t.order.remove(&l.turn)
	t.order.push(&l.turn, l)
	return l.jobs.front()
}

func (t *turns) push(j *job) {
	l := t.lanes[j.client()]
	if l == nil {
		l = t.open(j.client())
	}
	j.lane = l
	l.jobs.push(&j.inLane, j)
	if t.ranked {
		heap.Fix(&t.byLen, l.rank)
	}
}

func (t *turns) remove(j *job) {
	l := j.lane
	j.lane = nil
	l.jobs.remove(&j.inLane)
	if l.jobs.len == 0 {
		t.close(j.client(), l)
	} else if t.ranked {
		heap.Fix(&t.byLen, l.rank)
	}
}

func (t *turns) open(client string) *lane {
	l := t.spare
	if t.spare = nil; l == nil {
		l = new(lane)
	}
	if t.lanes == nil {
		t.lanes = make(map[string]*lane)
	}
	t.lanes[client] = l
	t.grown = t.grown || len(t.lanes) > 8
	t.order.push(&l.turn, l)
	if t.ranked {
		heap.Push(&t.byLen, l)
	}
	return l
}

func (t *turns) close(client string, l *lane) {
	delete(t.lanes, client)
	t.order.remove(&l.turn)
	if t.ranked {
		heap.Remove(&t.byLen, l.rank)
	}
	t.spare = l
	if t.grown && t.empty() { // a map never shrinks
		t.lanes, t.byLen, t.grown = nil, nil, false
	}
}

// victim returns the newest job of the client with most jobs, or nil if one more
// job would give the named client as many. t is ranked and not empty.
func (t *turns) victim(client string) *job {
	own := 1
	if l := t.lanes[client]; l != nil {
		own += l.jobs.len
	}
	if longest := t.byLen[0]; longest.jobs.len > own {
		return longest.jobs.tail.item
	}
	return nil
}

// A ranking is a heap of lanes with the longest on top.
type ranking []*lane

func (r ranking) Len() int           { return len(r) }
func (r ranking) Less(a, b int) bool { return r[a].jobs.len > r[b].jobs.len }

func (r ranking) Swap(a, b int) {
	r[a], r[b] = r[b], r[a]
	r[a].rank, r[b].rank = a, b
}

func (r *ranking) Push(x any) {
	l := x.(*lane)
	l.rank = len(*r)
	*r = append(*r, l)
}

func (r *ranking) Pop() any {
	last := len(*r) - 1
	l := (*r)[last]
	(*r)[last], *r = nil, (*r)[:last]
	return l
}
