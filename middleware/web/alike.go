package web

import "reflect"

// alike tells whether a and b are copies of one value. Of a type that == cannot
// compare, such as a struct with a function in it, it compares what it can.
func alike(a, b any) bool { return alikeValues(reflect.ValueOf(a), reflect.ValueOf(b)) }

func alikeValues(a, b reflect.Value) bool {
	switch {
	case !a.IsValid() || !b.IsValid():
		return a.IsValid() == b.IsValid()
	case a.Type() != b.Type():
		return false
	case a.Comparable():
		return a.Equal(b)
	}
	switch a.Kind() {
	case reflect.Interface:
		return alikeValues(a.Elem(), b.Elem())
	case reflect.Struct:
		for i := range a.NumField() {
			if !alikeValues(a.Field(i), b.Field(i)) {
				return false
			}
		}
		return true
	case reflect.Func, reflect.Map, reflect.Slice:
		return a.Pointer() == b.Pointer()
	default:
		return true
	}
}
