package trial

import (
	"runtime/debug"
	"sync"
)

// watching counts the trials in this process that are running in a bubble.
var watching struct {
	sync.Mutex
	trials int
}

// ifAFatalErrorMentionsSynctestThenExploreWithRealTime calls run on a new
// goroutine, and watches it. Its name is a message to the user.
//
// The runtime ends the process when a bubble's channel, timer or WaitGroup is used
// from outside. No code runs after that, so stacks are the only output left. By
// default the runtime prints only that of the goroutine at fault, which may be any
// goroutine, so this function asks for all of them while it runs.
func (tr *Trial) ifAFatalErrorMentionsSynctestThenExploreWithRealTime(run func()) {
	addWatching(1)
	defer addWatching(-1)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		run()
	}()
	tr.watch(ended)
}

func addWatching(n int) {
	watching.Lock()
	defer watching.Unlock()
	if watching.trials += n; watching.trials > 0 {
		debug.SetTraceback("all")
	} else {
		debug.SetTraceback("single") // the runtime does not go below GOTRACEBACK
	}
}
