package soak

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
)

// produce sends up to n values to q, until q is closed. For each, it chooses among
// Send, Reserve and a select on Permits.
func produce(ctx context.Context, e *episode, q *stream.Queue[int], sent *ledger, n int) error {
	for range n {
		id := int(e.ids.Add(1))
		use := func(p *stream.Permit[int], err error) error {
			if err == nil {
				defer p.Release()
				if !e.oneIn(8) {
					p.Send(sent.open(id))
				}
			}
			return err
		}
		var err error
		switch e.intN(3) {
		case 0:
			if err = e.retryCanceled(ctx, func(ctx context.Context) error { return q.Send(ctx, id) }); err == nil {
				sent.open(id)
			}
		case 1:
			err = use(retryCanceled(ctx, e, q.Reserve))
		case 2:
			err = e.retryCanceled(ctx, func(ctx context.Context) error { return sel.Select(ctx, sel.On(q.Permits(), use)) })
		}
		if errors.Is(err, stream.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// queues has several consumers select on two queues and a channel. Each queue has
// two producers, and the first to finish closes it while the other is still
// sending.
func queues(ctx context.Context, e *episode) {
	values := e.ledger("value")
	qs := []*stream.Queue[int]{stream.NewQueue[int](1), stream.NewQueue[int](1 + e.intN(8))}
	ch := make(chan int, e.intN(3))
	take := func(id int, err error) error {
		if err == nil {
			values.close(id)
		} else if err != io.EOF {
			return err
		}
		return nil
	}
	e.checkError("Run", future.Run(ctx, func(_ context.Context, s *future.Scope) error {
		for i := range 4 {
			s.Go(func(ctx context.Context) error {
				defer qs[i%2].Close()
				return produce(ctx, e, qs[i%2], values, 10+e.intN(40))
			})
		}
		s.Go(func(ctx context.Context) error {
			defer close(ch)
			for range e.intN(40) {
				send := sel.Send(ch, values.openNew(), nil)
				if err := e.retryCanceled(ctx, func(ctx context.Context) error { return sel.Select(ctx, send) }); err != nil {
					return err
				}
			}
			return nil
		})
		for range 1 + e.intN(3) {
			s.Go(func(ctx context.Context) error {
				return e.retryCanceled(ctx, func(ctx context.Context) error {
					return sel.Loop(ctx, sel.On(qs[0], take), sel.On(qs[1], take).Priority(e.intN(2)),
						sel.Every(time.Millisecond, nil),
						sel.Recv(ch, func(id int, ok bool) error {
							if ok {
								values.close(id)
							}
							return nil
						}))
				})
			})
		}
		s.Go(func(ctx context.Context) error {
			for {
				id, err := retryCanceled(ctx, e, qs[0].Next)
				if err != nil {
					return take(id, err)
				}
				values.close(id)
			}
		})
		return nil
	}))
}

// pipeline runs a chain of operators until it drains, fails, panics, is canceled
// or is closed. Every value must reach the consumer or a hook, or stay in its queue.
func pipeline(ctx context.Context, e *episode) {
	inputs, outputs := e.ledger("input"), e.ledger("output")
	work, until := cancel.NewToken(ctx), cancel.NewToken(ctx)
	defer work.Cancel(nil)
	defer until.Cancel(nil)

	producers := future.NewScope(ctx)
	var qs []*stream.Queue[int]
	var sources []*stream.Stream[int]
	for range 1 + e.intN(3) {
		q := stream.NewQueue[int](1 + e.intN(4))
		producers.Go(func(ctx context.Context) error {
			defer q.Close()
			return produce(ctx, e, q, inputs, e.intN(60))
		})
		qs, sources = append(qs, q), append(sources, stream.Until(until, stream.New(ctx, q.Next).OnDiscard(inputs.discard)))
	}
	mapper := []func(context.Context, *stream.Stream[int], int, func(context.Context, int) (int, error)) *stream.Stream[int]{
		stream.Map[int, int], stream.MapUnordered[int, int],
	}[e.intN(2)]
	mapped := mapper(work, stream.Merge(sources...), 1+e.intN(4), func(ctx context.Context, id int) (int, error) {
		if err := e.maybeFail(ctx, 200); err != nil {
			return 0, err
		}
		inputs.close(id)
		return outputs.open(id), nil
	}).OnDiscard(outputs.discard)
	batches := stream.Batch(stream.Filter(mapped, func(id int) bool {
		if id%5 == 0 {
			outputs.close(id)
		}
		return id%5 != 0
	}), 1+e.intN(5), e.shortDuration())

	take := func(batch []int, err error) error {
		for _, id := range batch {
			outputs.close(id)
		}
		return err
	}
	closing := future.Go(ctx, future.Void(func(ctx context.Context) error {
		if cancel.Sleep(ctx, 20*e.shortDuration()) != nil {
			return nil
		}
		switch e.intN(3) {
		case 0:
			until.Cancel(nil)
		case 1:
			work.Cancel(errInjected)
		case 2:
			e.count("closes in mid-flight", 1)
			e.checkError("Close", catchPanic(batches.Close), errInjected)
		}
		return nil
	}))
	pull := func(ctx context.Context) error {
		var err error
		if e.oneIn(2) {
			err = take(batches.Next(ctx))
		} else {
			err = sel.Select(ctx, sel.On(batches, take))
		}
		if errors.Is(err, errInjected) {
			return errInjected // work was canceled, and retryCanceled must not retry that
		}
		return err
	}
	var err error
	for err == nil {
		err = catchPanic(func() error { return e.retryCanceled(ctx, pull) })
	}
	e.checkError("the pipeline", err, io.EOF, errInjected, stream.ErrClosed)
	closing.Stop()
	e.checkError("Close", catchPanic(batches.Close), errInjected)

	for _, q := range qs {
		q.Close()
		for id, err := q.Next(ctx); err == nil; id, err = q.Next(ctx) {
			inputs.close(id)
		}
	}
	e.checkError("the producers", producers.Shutdown(ctx))
}
