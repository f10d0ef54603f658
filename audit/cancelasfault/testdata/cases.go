package cases

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync/atomic"
	"time"
)

var errNoMirror = errors.New("no mirror answers")

type mirror struct {
	fetch    func(context.Context) error
	down     bool
	failures atomic.Int32
}

func (m *mirror) markDown() { m.down = true }

func failover(ctx context.Context, mirrors []*mirror) error {
	for _, m := range mirrors {
		if m.fetch(ctx) == nil {
			return nil
		}
	}
	return errNoMirror // want "hides the cancel"
}

func asksFirst(ctx context.Context, mirrors []*mirror) error {
	for _, m := range mirrors {
		if m.fetch(ctx) == nil {
			return nil
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return errNoMirror
}

func wrapsTheLast(ctx context.Context, mirrors []*mirror) (err error) {
	for _, m := range mirrors {
		if err = m.fetch(ctx); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%w: %w", errNoMirror, err)
}

func (m *mirror) flagged(ctx context.Context) error {
	err := m.fetch(ctx)
	if err != nil {
		m.markDown() // want "recorded here"
	}
	return err
}

func (m *mirror) counted(ctx context.Context) {
	if err := m.fetch(ctx); err != nil {
		log.Print(err)
		m.failures.Add(1) // want "recorded here"
	}
}

func (m *mirror) testsTheError(ctx context.Context) {
	if err := m.fetch(ctx); err != nil && !errors.Is(err, context.Canceled) {
		m.markDown()
	}
}

func (m *mirror) probe() {
	ctx, stop := context.WithTimeout(context.Background(), time.Second)
	defer stop()
	if m.fetch(ctx) != nil {
		m.markDown()
	}
}
