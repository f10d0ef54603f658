package leaks

import (
	"slices"
	"sync"

	"github.com/belay/belay/internal/stack"
)

// reported holds the leaks that some test in this process has been told of.
var reported = struct {
	sync.Mutex
	bubbles   map[int]bool   // by ID
	functions map[string]int // the number of goroutines outside bubbles, by entry function
}{bubbles: map[int]bool{}, functions: map[string]int{}}

// MarkBubbleReported records that the goroutines which remain in the synctest
// bubble with that ID have been reported. An ID of 0 has no effect.
func MarkBubbleReported(id int) {
	reported.Lock()
	defer reported.Unlock()
	reported.bubbles[id] = id != 0
}

func markFunctionReported(function string, goroutines int) {
	reported.Lock()
	defer reported.Unlock()
	reported.functions[function] += goroutines
}

// ReportedFunctions returns the entry functions of the leaks that have been
// reported, since goleak can ignore goroutines only by function. It leaves out
// a function that also runs on a goroutine which nobody reported, after waiting
// a few seconds for that goroutine to exit.
func ReportedFunctions() (functions []string) {
	reported.Lock()
	defer reported.Unlock()
	if len(reported.bubbles)+len(reported.functions) == 0 {
		return nil
	}
	retry(func() bool {
		candidates := map[string]bool{}
		outside := map[string]int{} // the goroutines that are not in a reported bubble
		for _, g := range stack.All() {
			function := entryFunction(g.Calls())
			if !reported.bubbles[g.Bubble] {
				outside[function]++
			}
			if reported.bubbles[g.Bubble] || reported.functions[function] > 0 {
				candidates[function] = true
			}
		}
		functions = nil
		for function := range candidates {
			if outside[function] <= reported.functions[function] {
				functions = append(functions, function)
			}
		}
		return len(functions) == len(candidates)
	})
	return functions
}

// entryFunction returns the name of the function that a goroutine was started
// with, given its stack.
func entryFunction(calls []stack.Frame) string {
	for _, f := range slices.Backward(calls) {
		if f.Function != "runtime.goexit" {
			return f.Function
		}
	}
	return ""
}
