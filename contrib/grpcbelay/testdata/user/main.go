// This program stands for one in a user's module.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/contrib/grpcbelay"
)

func main() {
	opts := append(grpcbelay.DialOptions(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	conn, err := grpc.NewClient("passthrough:///127.0.0.1:0", opts...)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	cause := errors.New("not needed")
	token := cancel.NewToken(context.Background())
	token.Cancel(cause)
	err = conn.Invoke(token, "/a/b", nil, nil)
	fmt.Println(status.Code(err), errors.Is(err, cause))
}
