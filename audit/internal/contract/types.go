package contract

import (
	"go/types"
	"slices"
)

var errorType = types.Universe.Lookup("error").Type()

// IsError reports whether t is the type error.
func IsError(t types.Type) bool { return t != nil && types.Unalias(t) == errorType }

// IsContext reports whether t is context.Context.
func IsContext(t types.Type) bool { return isNamed(t, "context", "Context") }

// IsRequest reports whether t is *http.Request.
func IsRequest(t types.Type) bool {
	p, ok := types.Unalias(t).(*types.Pointer)
	return ok && isNamed(p.Elem(), "net/http", "Request")
}

// IsResponseWriter reports whether t is http.ResponseWriter.
func IsResponseWriter(t types.Type) bool { return isNamed(t, "net/http", "ResponseWriter") }

func isNamed(t types.Type, path, name string) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && named.Obj().Name() == name && named.Obj().Pkg() != nil && named.Obj().Pkg().Path() == path
}

// IsExchange reports whether t is the type in which a web framework gives a
// handler its request.
func IsExchange(t types.Type) bool { return slices.Contains(exchanges, TypeName(t)) }

// IsStream reports whether a value of type t, when a call with a context
// returns it, is by convention read under that context.
func IsStream(t types.Type) bool { return slices.Contains(streams, TypeName(t)) }

// IsResource reports whether a value of type t needs to be released.
func IsResource(t types.Type) bool {
	switch TypeName(t) {
	case "":
		return false
	case "net/http.Response":
		return true
	}
	return slices.ContainsFunc(releases, func(name string) bool { return Method(t, name) != nil })
}

// IsRelease reports whether fn is a method by which a resource is released.
func IsRelease(fn *types.Func) bool {
	return fn != nil && fn.Signature().Recv() != nil && slices.Contains(releases, fn.Name())
}

// IsShutdown reports whether fn is a method like [net/http.Server.Shutdown].
func IsShutdown(fn *types.Func) bool {
	return fn != nil && fn.Signature().Recv() != nil && fn.Name() == "Shutdown"
}

// IsServe reports whether fn runs a server until that is shut down, as its
// namesakes in net/http do.
func IsServe(fn *types.Func) bool {
	return fn != nil && slices.Contains([]string{"Serve", "ServeTLS", "ListenAndServe", "ListenAndServeTLS"}, fn.Name())
}

// IsRead reports whether fn is a method that implements [io.Reader].
func IsRead(fn *types.Func) bool {
	sig := fn.Signature()
	return fn.Name() == "Read" && sig.Recv() != nil && sig.Params().Len() == 1 && sig.Results().Len() == 2 && ReturnsError(sig) &&
		types.Identical(sig.Params().At(0).Type(), types.NewSlice(types.Typ[types.Byte]))
}

// Method returns the exported method of t that has the given name, or nil.
func Method(t types.Type, name string) *types.Func {
	if t == nil {
		return nil
	}
	obj, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
	fn, _ := obj.(*types.Func)
	return fn
}

// ContextParam returns the index of the first parameter of sig that is a
// context or else a request, or -1 if there is none.
func ContextParam(sig *types.Signature) int {
	request := -1
	for i := range sig.Params().Len() {
		if t := sig.Params().At(i).Type(); IsContext(t) {
			return i
		} else if IsRequest(t) && request < 0 {
			request = i
		}
	}
	return request
}

// ReturnsError reports whether the last result of sig is an error.
func ReturnsError(sig *types.Signature) bool {
	n := sig.Results().Len()
	return n > 0 && IsError(sig.Results().At(n-1).Type())
}

// Convention returns the effects that Go's conventions give to a function of
// type sig. They stand in for its code when none is in sight.
func Convention(sig *types.Signature) Effect {
	e, results := Assumed, sig.Results()
	if ContextParam(sig) >= 0 {
		switch {
		case ReturnsError(sig):
			e |= Fails | Watches
		case results.Len() == 0 || IsChan(results.At(0).Type()):
			e |= Watches
		}
	}
	if results.Len() > 1 && ReturnsError(sig) {
		if t := results.At(0).Type(); e.Has(Fails) && IsStream(t) {
			e |= Streams | Carries
		}
		if IsResource(results.At(0).Type()) {
			e |= Opens
		}
	}
	return e
}

// IsChan reports whether t is a channel type.
func IsChan(t types.Type) bool {
	_, ok := t.Underlying().(*types.Chan)
	return ok
}

// IsFunc reports whether t is a function type.
func IsFunc(t types.Type) bool {
	_, ok := t.Underlying().(*types.Signature)
	return ok
}
