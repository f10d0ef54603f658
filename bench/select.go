package main

import (
	"context"
	"reflect"
	"sync"

	"github.com/belay/belay/future"
	sel "github.com/belay/belay/select"
)

func selectRows() []row {
	return []row{{
		name: "Ready select, 3 channels, reused cases", belay: readySelects(selectReused),
		peers: []peer{{"native select", readySelects(selectNative)}},
	}, {
		name: "Ready select, 3 channels, cases built on each call", belay: readySelects(selectRebuilt),
		peers: []peer{{"native select", readySelects(selectNative)}},
	}, {
		name: "Parking select, 1 channel and 2 sources", belay: parkingSelects(1, selectSources),
		peers: []peer{{"native select", parkingSelects(1, selectNative)}},
	}, {
		name: "Parking select, 3 channels of mixed types", belay: parkingSelects(2, selectMixed),
		peers: []peer{{"reflect.Select", parkingSelects(2, selectReflected)}},
	}, {
		name: "Parking select, 3 channels of one type", belay: parkingSelects(3, selectReused),
		peers: []peer{{"reflect.Select", parkingSelects(3, selectReflected)}, {"native select", parkingSelects(3, selectNative)}},
	}}
}

// An inbox is three channels, each with room for one value, and the sum of what
// has been taken from them.
type inbox struct {
	ch  [3]chan int
	sum int
}

func newInbox() *inbox {
	return &inbox{ch: [3]chan int{make(chan int, 1), make(chan int, 1), make(chan int, 1)}}
}

func (in *inbox) add(v int, _ bool) error {
	in.sum += v
	return nil
}

// A selector returns a function that takes one value from the inbox, or fails when
// ctx is canceled.
type selector func(ctx context.Context, in *inbox) (take func() error)

// readySelects measures selects for which a value is already waiting.
func readySelects(prepare selector) trial {
	return func(ctx context.Context, _ *meter, n int) {
		in := newInbox()
		take := prepare(ctx, in)
		for i := range n {
			in.ch[i%3] <- 1
			check(take())
		}
		expect(in.sum, n)
	}
}

// parkingSelects measures selects that have to wait. Another goroutine sends each
// value on request, using the given number of channels in turn. All channels are
// buffered, so the select is the only place where the caller parks.
func parkingSelects(channels int, prepare selector) trial {
	return func(ctx context.Context, _ *meter, n int) {
		in := newInbox()
		take := prepare(ctx, in)
		ask := make(chan int, 1)
		var sender sync.WaitGroup
		sender.Go(func() {
			for i := range ask {
				in.ch[i] <- 1
			}
		})
		for i := range n {
			ask <- i % channels
			check(take())
		}
		close(ask)
		sender.Wait()
		expect(in.sum, n)
	}
}

func selectReused(ctx context.Context, in *inbox) func() error {
	cases := []sel.Case{sel.Recv(in.ch[0], in.add), sel.Recv(in.ch[1], in.add), sel.Recv(in.ch[2], in.add)}
	return func() error { return sel.Select(ctx, cases...) }
}

// selectMixed gives its idle channel another type, so that the cases cannot share
// a select statement.
func selectMixed(ctx context.Context, in *inbox) func() error {
	cases := []sel.Case{sel.Recv(in.ch[0], in.add), sel.Recv(in.ch[1], in.add), sel.Recv(make(chan struct{}), nil)}
	return func() error { return sel.Select(ctx, cases...) }
}

func selectRebuilt(ctx context.Context, in *inbox) func() error {
	return func() error {
		return sel.Select(ctx, sel.Recv(in.ch[0], in.add), sel.Recv(in.ch[1], in.add), sel.Recv(in.ch[2], in.add))
	}
}

// selectSources has two pending futures where the native select has two idle channels.
func selectSources(ctx context.Context, in *inbox) func() error {
	settled := func(_ int, err error) error { return err }
	cases := []sel.Case{
		sel.Recv(in.ch[0], in.add),
		sel.On(future.NewPromise[int](), settled),
		sel.On(future.NewPromise[int](), settled),
	}
	return func() error { return sel.Select(ctx, cases...) }
}

func selectNative(ctx context.Context, in *inbox) func() error {
	return func() error {
		select {
		case v := <-in.ch[0]:
			in.sum += v
		case v := <-in.ch[1]:
			in.sum += v
		case v := <-in.ch[2]:
			in.sum += v
		case <-ctx.Done():
			return ctx.Err()
		}
		return nil
	}
}

func selectReflected(ctx context.Context, in *inbox) func() error {
	cases := []reflect.SelectCase{{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(ctx.Done())}}
	for _, ch := range in.ch {
		cases = append(cases, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(ch)})
	}
	return func() error {
		i, v, _ := reflect.Select(cases)
		if i == 0 {
			return ctx.Err()
		}
		in.sum += int(v.Int())
		return nil
	}
}
