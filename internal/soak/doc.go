// Package soak holds one test, which drives all of Belay's runtime packages at
// once, over loopback sockets, with random cancellations, aborts, panics, closes
// and broken peers. It checks that nothing is lost, repeated or left running,
// that no descriptor stays open, and that the heap stays flat.
//
//	go test ./internal/soak -run TestSoak -v -soak 10m -timeout 0
//
// It prints its seed and its counts. The flag -seed repeats a run's random
// choices, as far as the scheduler lets it, and -only picks one scenario.
//
// A run is a series of short episodes, several at a time. They share a pool, a
// scope and servers that last for the whole run, so that whatever those keep
// shows in the heap. New connections are paced, so a run of any length stays
// within the system's ports.
package soak
