// Package unboundedfanout reports a goroutine started for each element of a
// client's input.
//
// The client then chooses how many goroutines run, and how many calls hit whatever
// lies behind them. A limit on the body's size is little help: a megabyte holds
// half a million elements.
//
// Wrong:
//
//	var g errgroup.Group
//	for _, id := range r.URL.Query()["id"] {
//		g.Go(func() error { return refresh(id) })
//	}
//
// Right:
//
//	var g errgroup.Group
//	g.SetLimit(8)
//	for _, id := range r.URL.Query()["id"] {
//		g.Go(func() error { return refresh(id) })
//	}
//
// future.Each and future.Map take a limit too. Not reported: a loop that waits for
// room before each start; input whose length is checked; collections that are not
// known to come from an HTTP request.
package unboundedfanout
