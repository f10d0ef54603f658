package stream_test

import (
	"context"
	"encoding/gob"
	"fmt"
	"net"
	"time"

	"github.com/belay/belay/stream"
)

func ExampleFromBlocking() {
	conn, server := net.Pipe()
	defer server.Close()
	decoder := gob.NewDecoder(conn)
	messages := stream.FromBlocking(
		func() (text string, err error) {
			err = decoder.Decode(&text)
			return text, err
		},
		func() { conn.Close() },
	)
	defer messages.Close()

	ctx, stop := context.WithTimeout(context.Background(), time.Millisecond)
	defer stop()
	_, err := messages.Next(ctx)
	fmt.Println(err)

	// The timeout has done no harm to the decoder.
	go func() { _ = gob.NewEncoder(server).Encode("hello") }()
	fmt.Println(messages.Next(context.Background()))
	// Output:
	// context deadline exceeded
	// hello <nil>
}

func ExampleStream_Abandon() {
	network, discarded := make(chan string), make(chan string)
	recv := func() (string, error) { return <-network, nil } // nothing can interrupt it

	requests := stream.FromBlocking(recv, nil).OnDiscard(func(request string) { discarded <- request })
	_, _, _ = requests.Poll() // leaves recv pending, as a canceled Next does
	fmt.Println("abandoned:", requests.Abandon())

	network <- "a late request"
	fmt.Println("discarded:", <-discarded)
	// Output:
	// abandoned: <nil>
	// discarded: a late request
}
