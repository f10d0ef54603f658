// Explore shows a bug that an ordinary test with goleak passes, the report that
// testutil.Explore gives, and the repair. The code is in dial.go, and the tests
// are the point:
//
//	go test ./examples/explore -v        # the ordinary test, and the repair
//	go test ./examples/explore -bug      # Explore on the bug: this fails
//
// The program itself shows what the bug costs.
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

// leftOpen gives up on 100 dials, lets them all connect, and counts.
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
	time.Sleep(200 * time.Millisecond) // for the late connections to come and go
	return open.Load()
}
