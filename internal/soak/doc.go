// Package soak holds a test that drives all of Belay's runtime packages at
// once, over loopback sockets, with random cancellations, aborts, panics, closes
// and broken peers. It checks that nothing is lost, repeated or left running,
// that no descriptor stays open, and that the heap stays flat. Package inspect is
// on for part of the time, and must keep nothing of a task that has finished.
//
//	go test ./internal/soak -run TestSoak -v -soak 10m -timeout 0
//
// It prints its seed and its counts. The flag -waits, in place of -soak, runs it
// with more episodes at a time, until that many waits have been canceled. The flag
// -seed repeats a run's random choices, although the order of goroutines may
// differ. The flag -only picks one scenario.
//
// A run consists of short episodes, each of which runs one scenario. Several run
// at a time. They share a pool, a scope and servers that last for the whole run,
// so any memory that those retain shows as growth of the heap. The rate of new
// connections is limited, so that a long run does not use up the system's ports.
package soak
