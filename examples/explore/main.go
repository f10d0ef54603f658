// Explore shows a bug that an ordinary test with goleak misses, the report that
// testutil.Explore gives for it, and the repair. The code is in dial.go. Start by
// running the tests:
//
//	go test ./examples/explore -v        # the ordinary test, and the repair
//	go test ./examples/explore -bug      # Explore on the bug: this fails
//
// The program itself counts the connections that the bug leaves open.
package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

func main() {
	fmt.Println("connections left open after 100 dials that time out")
	fmt.Println("Dial:      ", leftOpen(Driver.Dial))
	fmt.Println("DialSafely:", leftOpen(Driver.DialSafely))
}

// leftOpen makes 100 dials that time out, then lets them all connect, and returns
// the number of connections that stay open.
func leftOpen(dial func(Driver, context.Context) (Conn, error)) int64 {
	var open atomic.Int64
	serverIsBack := make(chan struct{})
	driver := Driver{
		Connect: func() (Conn, error) {
			<-serverIsBack
			return Conn(open.Add(1)), nil
		},
		Disconnect: func(Conn) { open.Add(-1) },
	}
	var wg sync.WaitGroup
	for range 100 {
		wg.Go(func() {
			ctx, stop := context.WithTimeout(context.Background(), 50*time.Millisecond)
			defer stop()
			if conn, err := dial(driver, ctx); err == nil {
				driver.Disconnect(conn)
			}
		})
	}
	wg.Wait()
	close(serverIsBack)
	time.Sleep(200 * time.Millisecond) // time for the late connections to open and close
	return open.Load()
}
