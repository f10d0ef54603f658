// Package strandedworker reports a goroutine that is left waiting on a channel
// after the context of its owner has ended.
//
// After the cancel nobody sends on the channel or closes it, so the goroutine
// never ends. The function of a stream.New is such a goroutine, and the
// stream's Close waits for it.
//
// Wrong:
//
//	func (p *Printer) work() {
//		for {
//			p.print(<-p.pages)
//		}
//	}
//
// Right:
//
//	select {
//	case page := <-p.pages:
//		p.print(page)
//	case <-p.ctx.Done():
//		return
//	}
//
// Not reported: a select with Done, a channel that the package closes or that
// other packages can reach, and a worker that some message stops.
package strandedworker
