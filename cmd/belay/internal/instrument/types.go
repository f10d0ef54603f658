package instrument

import (
	"go/types"
	"slices"
	"strings"
)

// contextMethods gives the parameters and results of each method of a context.
// They are matched by their text, since a package can use a context without
// importing package context.
var contextMethods = map[string]string{
	"Deadline": "-> time.Time bool",
	"Done":     "-> <-chan struct{}",
	"Err":      "-> error",
	"Value":    "interface{} -> interface{}",
}

// IsContext reports whether t implements context.Context.
func IsContext(t types.Type) bool {
	if t == nil {
		return false
	}
	for name, want := range contextMethods {
		obj, _, _ := types.LookupFieldOrMethod(t, false, nil, name)
		if method, ok := obj.(*types.Func); !ok || shape(method.Signature()) != want {
			return false
		}
	}
	return true
}

func shape(sig *types.Signature) string {
	return strings.Join(slices.Concat(typeNames(sig.Params()), []string{"->"}, typeNames(sig.Results())), " ")
}

func typeNames(tuple *types.Tuple) (names []string) {
	for v := range tuple.Variables() {
		name := types.TypeString(types.Unalias(v.Type()), nil)
		if name == "any" {
			name = "interface{}"
		}
		names = append(names, name)
	}
	return names
}

// pointee returns the type that t points to, or t if it is not a pointer.
func pointee(t types.Type) types.Type {
	if pointer, ok := t.(*types.Pointer); ok {
		return pointer.Elem()
	}
	return t
}

// valueCopiesMore reports whether calling Value on a t would copy a struct that
// calling the named method does not, because that method is promoted from a field.
func valueCopiesMore(t types.Type, method string) bool {
	receiver := func(name string) types.Type {
		obj, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
		return obj.(*types.Func).Signature().Recv().Type()
	}
	fields, ok := receiver("Value").Underlying().(*types.Struct)
	return ok && fields.NumFields() > 1 && !types.Identical(receiver("Value"), receiver(method))
}

// isPublic reports whether a user can name fn, one of Belay's.
func isPublic(fn *types.Func) bool {
	if !fn.Exported() || strings.Contains(fn.Pkg().Path()+"/", "/internal/") {
		return false
	}
	recv := fn.Signature().Recv()
	if recv == nil {
		return true
	}
	named, ok := pointee(recv.Type()).(*types.Named)
	return ok && named.Obj().Exported()
}

// waits reports whether fn, one of Belay's, is an await point. Such a call takes a
// context first, and must be able to report its end: in an error, or in a list
// of results that each hold one. The others only keep the context for later, or, as
// cancel.Wrap does, describe an error that has already happened.
func waits(fn *types.Func) bool {
	params, results := fn.Signature().Params(), typeNames(fn.Signature().Results())
	if params.Len() == 0 || !IsContext(params.At(0).Type()) || fn.FullName() == belayPrefix+"cancel.Wrap" {
		return false
	}
	if len(results) == 0 {
		return fn.FullName() == belayPrefix+"testutil.Point"
	}
	last := results[len(results)-1]
	return last == "error" || strings.HasPrefix(last, "[]"+belayPrefix+"future.Result[")
}
