package testutil_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/belay/belay/testutil"
)

func ExampleChunks() {
	r := testutil.Chunks(context.Background(), "half a li", "ne\n")
	defer r.Close()
	buf := make([]byte, 64)
	for {
		n, err := r.Read(buf)
		fmt.Printf("%q %v\n", buf[:n], err)
		if err != nil {
			return
		}
	}
	// Output:
	// "half a li" <nil>
	// "ne\n" <nil>
	// "" EOF
}

func ExampleNewListener() {
	l, dial := testutil.NewListener()
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "hello")
	})}
	go func() { _ = server.Serve(l) }()
	defer server.Close()

	client := &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
	}}
	resp, err := client.Get("http://" + l.Addr().String())
	if err != nil {
		fmt.Println(err)
		return
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	fmt.Println(string(body), err)
	// Output: hello <nil>
}

func ExamplePoint() {
	transfer := func(ctx context.Context, from, to *int) {
		*from -= 10
		testutil.Point(ctx) // Explore cancels here; elsewhere it does nothing
		*to += 10
	}
	a, b := 30, 0
	transfer(context.Background(), &a, &b)
	fmt.Println(a, b)
	// Output: 20 10
}
