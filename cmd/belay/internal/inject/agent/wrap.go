package agent

import (
	"context"
	"fmt"
	"reflect"
	"runtime/debug"
	"slices"

	"github.com/belay/belay/cmd/belay/internal/inject/agent/protocol"
)

// Wrap returns a function like f that calls f with a context of its own. The
// argument at index is a [context.Context] or an *http.Request.
func Wrap[F any](name string, index int, f F) F {
	fn := reflect.ValueOf(f)
	if !active || fn.IsNil() {
		return f
	}
	w := wrapper{name, index, fn}
	return reflect.MakeFunc(fn.Type(), w.call).Interface().(F)
}

// Context returns a context for one use, where there is no function to wrap.
func Context(name string, ctx context.Context) context.Context {
	if !active || ctx == nil {
		return ctx
	}
	return newCall(name, ctx)
}

// Serve calls an HTTP handler with a context of its own. It reports a panic,
// which the server would hide.
func Serve(name string, ctx context.Context, serve func(context.Context)) {
	if !active {
		serve(ctx)
		return
	}
	c := newCall(name, ctx)
	c.run(func() {
		defer func() {
			if v := recover(); v != nil {
				emit(protocol.Event{Panic: &protocol.Panic{Value: fmt.Sprint(v), Stack: string(debug.Stack())}})
				panic(v)
			}
		}()
		serve(c)
	})
	if c.isChosen() {
		emit(protocol.Event{Returned: &protocol.Outcome{Canceled: c.canceled.Load()}})
	}
}

type wrapper struct {
	name  string
	index int
	fn    reflect.Value
}

func (w wrapper) call(args []reflect.Value) (results []reflect.Value) {
	parent := contextOf(args[w.index])
	if parent == nil {
		return w.callWith(nil, args)
	}
	c := newCall(w.name, parent)
	if plan.Action == protocol.Refuse && c.isChosen() {
		return w.refusal()
	}
	c.run(func() { results = w.callWith(c, args) })
	if !c.isChosen() {
		if failed(results) && chosen.Load() != nil && !testFailed() {
			emit(protocol.Event{LaterError: true})
		}
		return results
	}

	canceled := c.canceled.Load()
	outcome := describe(results)
	outcome.Canceled, outcome.Expired = canceled, parent.Err() != nil
	emit(protocol.Event{Returned: &outcome})
	switch {
	case plan.Action == protocol.CancelReturn:
		c.cancelNow()
	case plan.Action == protocol.Repeat:
		return w.retry(parent, args, func() { release(results) })
	case plan.Retry && outcome.Canceled && outcome.Failed && !outcome.Expired:
		return w.retry(parent, args, func() {})
	}
	return results
}

// retry calls prepare, and then makes the call again with a live context.
func (w wrapper) retry(parent context.Context, args []reflect.Value, prepare func()) (results []reflect.Value) {
	emit(protocol.Event{Retrying: true})
	c := newCall("retry", withLabel(parent, protocol.RetryLabel))
	runLabeled(c, parent, func() {
		prepare()
		results = w.callWith(c, args)
	})
	emit(protocol.Event{Retried: &protocol.Outcome{Failed: failed(results)}})
	return results
}

// callWith calls the function with c in place of its context, unless c is nil.
func (w wrapper) callWith(c *call, args []reflect.Value) []reflect.Value {
	if c != nil {
		original := args[w.index]
		args = slices.Clone(args)
		args[w.index] = withContext(original, c)
		if original.Kind() == reflect.Pointer {
			defer copyChanges(original.Elem(), withContext(original, c).Elem(), args[w.index].Elem())
		}
	}
	if w.fn.Type().IsVariadic() {
		return w.fn.CallSlice(args)
	}
	return w.fn.Call(args)
}

// copyChanges sets each exported field of a request that differs between before
// and after, so that the test sees what the function did to its copy.
func copyChanges(request, before, after reflect.Value) {
	for i := range request.NumField() {
		if field := request.Field(i); field.CanSet() && !identical(before.Field(i), after.Field(i)) {
			field.Set(after.Field(i))
		}
	}
}

func identical(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.Map, reflect.Slice, reflect.Func:
		return a.Pointer() == b.Pointer()
	}
	return a.Comparable() && b.Comparable() && a.Equal(b)
}

// refusal returns zero results, with [context.Canceled] as the error.
func (w wrapper) refusal() (results []reflect.Value) {
	t := w.fn.Type()
	for i := range t.NumOut() {
		results = append(results, reflect.New(t.Out(i)).Elem())
	}
	if err, ok := errorResult(results); ok {
		err.Set(reflect.ValueOf(context.Canceled))
	}
	return results
}

// contextOf returns the context in arg, or nil. It handles a request by its
// methods, so that a test that does not use net/http need not link it.
func contextOf(arg reflect.Value) context.Context {
	if arg.IsNil() {
		return nil
	}
	if arg.Kind() == reflect.Interface {
		return arg.Interface().(context.Context)
	}
	return arg.Interface().(interface{ Context() context.Context }).Context()
}

// withContext returns a copy of arg that holds ctx.
func withContext(arg reflect.Value, ctx context.Context) reflect.Value {
	if arg.Kind() == reflect.Interface {
		return reflect.ValueOf(ctx)
	}
	return arg.MethodByName("WithContext").Call([]reflect.Value{reflect.ValueOf(ctx)})[0]
}
