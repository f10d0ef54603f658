// Client sends one order to the orders service, and prints the outcome:
//
//	go run ./client A-1 rope 2          # with Place
//	go run ./client -submit A-2 rope 3  # with Submit
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/belay/belay/examples/orders/orderspb"
)

func main() {
	log.SetFlags(0)
	addr := flag.String("server", "127.0.0.1:7070", "`address` of the service")
	submit := flag.Bool("submit", false, "queue the order, and do not wait until it is stored")
	flag.Parse()
	quantity, err := strconv.ParseInt(flag.Arg(2), 10, 64)
	if flag.NArg() != 3 || err != nil {
		log.Fatal("usage: client [-server address] [-submit] id item quantity")
	}
	order := &orderspb.Order{Id: flag.Arg(0), Item: flag.Arg(1), Quantity: quantity}

	if err := send(*addr, order, *submit); err != nil {
		log.Fatal(err)
	}
	fmt.Println("the service has taken order", order.GetId())
}

func send(addr string, order *orderspb.Order, submit bool) error {
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	client := orderspb.NewOrdersClient(conn)

	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	if !submit {
		_, err := client.Place(ctx, order)
		return err
	}

	call, err := client.Submit(ctx)
	if err != nil {
		return err
	}
	if err := call.Send(order); err != nil && err != io.EOF { // after io.EOF, Recv gives the reason
		return err
	}
	receipt, err := call.Recv()
	if err == nil && receipt.GetRejection() != "" {
		return errors.New(receipt.GetRejection())
	}
	return err
}
