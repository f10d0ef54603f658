package sel_test

import (
	"context"
	"fmt"
	"sync"

	sel "github.com/belay/belay/select"
)

// A counter is a source that gives the number of events since it was last asked.
type counter struct {
	mu      sync.Mutex
	n       int
	changed chan struct{} // made by a Poll that found nothing
}

func (c *counter) add() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.n++
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

func (c *counter) Poll() (int, <-chan struct{}, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := c.n; n > 0 {
		c.n = 0
		return n, nil, nil
	}
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	return 0, c.changed, nil
}

func ExampleSource() {
	edits := new(counter)
	edits.add()
	edits.add()

	err := sel.Select(context.Background(), sel.On(edits, func(n int, _ error) error {
		fmt.Println("saving after", n, "edits")
		return nil
	}))
	fmt.Println(err)
	// Output:
	// saving after 2 edits
	// <nil>
}
