// Package cache has a planted bug that its test does not show, and that
// "belay inject" finds with that same test:
//
//	go run ./cmd/belay inject ./examples/cache
//
// The repair is to unlock with defer.
package cache

import (
	"context"
	"strings"
	"sync"
	"time"
)

// A cache remembers the values that it has loaded. The zero value is empty.
type cache struct {
	mu     sync.Mutex
	values map[string]string
}

// Get returns the value of key, and loads it the first time.
func (c *cache) Get(ctx context.Context, key string) (string, error) {
	c.mu.Lock()
	value, ok := c.values[key]
	if !ok {
		var err error
		if value, err = load(ctx, key); err != nil {
			return "", err // the bug: c.mu is still locked
		}
		if c.values == nil {
			c.values = map[string]string{}
		}
		c.values[key] = value
	}
	c.mu.Unlock()
	return value, nil
}

// load stands for a query of a database.
func load(ctx context.Context, key string) (string, error) {
	select {
	case <-time.After(time.Millisecond):
		return strings.ToUpper(key), nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
