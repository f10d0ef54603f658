package web

import "reflect"

// sameValue reports whether a and b are copies of one value. Unlike == it never
// panics. It compares functions, maps and slices by identity.
func sameValue(a, b any) bool { return sameReflected(reflect.ValueOf(a), reflect.ValueOf(b)) }

func sameReflected(a, b reflect.Value) bool {
	switch {
	case a == b: // copies of one interface value, even if it holds a NaN
		return true
	case !a.IsValid() || !b.IsValid() || a.Type() != b.Type():
		return false
	}
	switch a.Kind() {
	case reflect.Interface:
		return sameReflected(a.Elem(), b.Elem())
	case reflect.Struct:
		return all(a.NumField(), func(i int) bool { return sameReflected(a.Field(i), b.Field(i)) })
	case reflect.Array:
		return all(a.Len(), func(i int) bool { return sameReflected(a.Index(i), b.Index(i)) })
	case reflect.Map, reflect.Slice:
		return a.Pointer() == b.Pointer() && a.Len() == b.Len()
	case reflect.Func:
		// Pointer would give the code, which all closures of one literal share. A
		// Value taken out of an interface refers to the closure itself.
		anyType := reflect.TypeFor[any]()
		return a.Convert(anyType).Elem() == b.Convert(anyType).Elem()
	default:
		return a.Equal(b)
	}
}

// all reports whether ok is true of every index below n.
func all(n int, ok func(int) bool) bool {
	for i := range n {
		if !ok(i) {
			return false
		}
	}
	return true
}
