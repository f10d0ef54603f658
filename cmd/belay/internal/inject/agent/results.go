package agent

import (
	"fmt"
	"hash/fnv"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/belay/belay/cmd/belay/internal/inject/agent/protocol"
)

var errorType = reflect.TypeFor[error]()

// errorResult returns the last of results, and reports whether its type is error.
func errorResult(results []reflect.Value) (reflect.Value, bool) {
	if len(results) == 0 {
		return reflect.Value{}, false
	}
	last := results[len(results)-1]
	return last, last.Type() == errorType
}

func failed(results []reflect.Value) bool {
	err, ok := errorResult(results)
	return ok && !err.IsNil()
}

// release gives back what a call acquired, if its results say how.
func release(results []reflect.Value) {
	if failed(results) {
		return
	}
	for _, v := range results {
		if v.IsZero() {
			continue
		}
		switch v := v.Interface().(type) {
		case interface{ Release() }:
			v.Release()
		case interface{ Close() error }:
			_ = v.Close() // only its effect matters
		case interface{ Close() }:
			v.Close()
		case interface{ Stop() }:
			v.Stop()
		case func():
			v()
		}
	}
}

func describe(results []reflect.Value) protocol.Outcome {
	err, ok := errorResult(results)
	if !ok || !err.IsNil() {
		return protocol.Outcome{Failed: ok}
	}
	d := describer{Outcome: protocol.Outcome{Succeeded: true}, remaining: 100_000}
	for i, v := range results[:len(results)-1] {
		d.Digest = mix(d.Digest, d.visit(v, fmt.Sprint(i), 0))
	}
	return d.Outcome
}

// A describer reads results without calling any of their methods.
type describer struct {
	protocol.Outcome
	remaining int // how many more values it may read
}

// visit returns a digest of v, which is within the named field.
func (d *describer) visit(v reflect.Value, field string, depth int) (digest uint64) {
	const maxDepth = 6
	if d.remaining--; d.remaining < 0 || depth > maxDepth || !v.IsValid() {
		return 0
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		d.HoldsFailure = d.HoldsFailure || !v.IsNil() && v.Type().Implements(errorType)
		return d.visit(v.Elem(), field, depth+1)
	case reflect.Struct:
		if isShared(v.Type()) {
			return 1
		}
		for i := range v.NumField() {
			digest = mix(digest, d.visit(v.Field(i), v.Type().Name()+"."+v.Type().Field(i).Name, depth+1))
		}
	case reflect.Slice, reflect.Array:
		digest = uint64(v.Len())
		for i := 0; i < v.Len() && d.remaining > 0; i++ {
			digest = mix(digest, d.visit(v.Index(i), field, depth+1))
		}
	case reflect.Map:
		for it := v.MapRange(); d.remaining > 0 && it.Next(); {
			digest += mix(d.visit(it.Key(), field, depth+1), d.visit(it.Value(), field, depth+1)) // in any order
		}
	case reflect.Chan, reflect.Func, reflect.UnsafePointer:
	case reflect.String:
		d.HoldsFailure = d.HoldsFailure || strings.Contains(strings.ToLower(v.String()), "cancel")
		return hash(v.String())
	default:
		digest = scalar(v)
		if t := v.Type(); t.Kind() == reflect.Bool {
			d.addStatus(protocol.Status{Field: field, Type: "bool", Value: digest})
		} else if t.PkgPath() != "" && (v.CanInt() || v.CanUint()) {
			d.addStatus(protocol.Status{Field: field, Type: t.PkgPath() + "." + t.Name(), Value: digest})
		}
	}
	return digest
}

func (d *describer) addStatus(s protocol.Status) {
	const maxStatuses = 200
	if len(d.Statuses) < maxStatuses && !slices.Contains(d.Statuses, s) {
		d.Statuses = append(d.Statuses, s)
	}
}

// scalar returns the bits of a boolean or a number.
func scalar(v reflect.Value) uint64 {
	switch {
	case v.IsZero():
		return 0
	case v.Kind() == reflect.Bool:
		return 1
	case v.CanInt():
		return uint64(v.Int())
	case v.CanUint():
		return v.Uint()
	case v.CanFloat():
		return math.Float64bits(v.Float())
	}
	return hash(fmt.Sprint(v.Complex()))
}

// isShared reports whether a struct has a channel or a lock, which suggests that
// other goroutines may be writing to it.
func isShared(t reflect.Type) bool {
	for i := range t.NumField() {
		if field := t.Field(i).Type; field.Kind() == reflect.Chan || strings.HasPrefix(field.PkgPath(), "sync") {
			return true
		}
	}
	return false
}

func hash(s string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(s))
	return h.Sum64()
}

func mix(a, b uint64) uint64 { return hash(fmt.Sprint(a, b)) }
