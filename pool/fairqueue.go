package pool

import (
	"container/heap"

	"github.com/belay/belay/internal/list"
)

// A fairQueue is a queue of jobs that serves clients in round-robin order, and each
// client's jobs in the order in which they arrived. The zero value is empty.
type fairQueue struct {
	order    list.List[clientQueue]  // the clients that have jobs; the first is served next
	byClient map[string]*clientQueue // the same clients, by name
	mapGrew  bool                    // byClient has outgrown a map's smallest size
	spare    *clientQueue            // saves an allocation when the queue is often empty

	tracksLongest bool // whether byLen is kept up to date
	byLen         lengthHeap
}

// A clientQueue holds one client's jobs in a fairQueue, oldest first.
type clientQueue struct {
	name      string
	jobs      list.List[job]
	link      list.Link[clientQueue] // in order
	heapIndex int                    // in byLen
}

func (q *fairQueue) empty() bool { return q.order.Len() == 0 }

// front returns the job that is to be served next, or nil if q is empty.
func (q *fairQueue) front() *job {
	if q.empty() {
		return nil
	}
	return q.order.Front().jobs.Front()
}

// rotate moves the first client to the back, and returns that client's oldest job.
// The caller removes the job.
func (q *fairQueue) rotate() *job {
	c := q.order.Front()
	if q.order.Len() > 1 {
		q.order.Remove(&c.link)
		q.order.PushBack(&c.link, c)
	}
	return c.jobs.Front()
}

func (q *fairQueue) push(j *job) {
	c := q.order.Back() // often the right one, which saves a lookup
	if c == nil || c.name != j.client() {
		if c = q.byClient[j.client()]; c == nil {
			c = q.addClient(j.client())
		}
	}
	j.clientQueue = c
	c.jobs.PushBack(&j.clientLink, j)
	if q.tracksLongest {
		heap.Fix(&q.byLen, c.heapIndex)
	}
}

func (q *fairQueue) remove(j *job) {
	c := j.clientQueue
	j.clientQueue = nil
	c.jobs.Remove(&j.clientLink)
	if c.jobs.Len() == 0 {
		q.removeClient(c)
	} else if q.tracksLongest {
		heap.Fix(&q.byLen, c.heapIndex)
	}
}

func (q *fairQueue) addClient(client string) *clientQueue {
	c := q.spare
	if q.spare = nil; c == nil {
		c = new(clientQueue)
	}
	if q.byClient == nil {
		q.byClient = make(map[string]*clientQueue)
	}
	c.name, q.byClient[client] = client, c
	q.mapGrew = q.mapGrew || len(q.byClient) > 8
	q.order.PushBack(&c.link, c)
	if q.tracksLongest {
		heap.Push(&q.byLen, c)
	}
	return c
}

func (q *fairQueue) removeClient(c *clientQueue) {
	delete(q.byClient, c.name)
	c.name = "" // spare must not keep it in memory
	q.order.Remove(&c.link)
	if q.tracksLongest {
		heap.Remove(&q.byLen, c.heapIndex)
	}
	q.spare = c
	if q.mapGrew && q.empty() { // a map never shrinks
		q.byClient, q.byLen, q.mapGrew = nil, nil, false
	}
}

// jobToShed chooses a job to make room for one from the named client. It returns the
// newest job of the client that has the most, or nil if one more job would give the
// named client at least as many. q must track its longest client and not be empty.
func (q *fairQueue) jobToShed(client string) *job {
	own := 1
	if c := q.byClient[client]; c != nil {
		own += c.jobs.Len()
	}
	if longest := q.byLen[0]; longest.jobs.Len() > own {
		return longest.jobs.Back()
	}
	return nil
}

// A lengthHeap is a heap of client queues, with the longest at index 0.
type lengthHeap []*clientQueue

func (h lengthHeap) Len() int           { return len(h) }
func (h lengthHeap) Less(a, b int) bool { return h[a].jobs.Len() > h[b].jobs.Len() }

func (h lengthHeap) Swap(a, b int) {
	h[a], h[b] = h[b], h[a]
	h[a].heapIndex, h[b].heapIndex = a, b
}

func (h *lengthHeap) Push(x any) {
	c := x.(*clientQueue)
	c.heapIndex = len(*h)
	*h = append(*h, c)
}

func (h *lengthHeap) Pop() any {
	last := len(*h) - 1
	c := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return c
}
