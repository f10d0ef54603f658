package lib

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"time"
)

var errGone = errors.New("gone")

func Guarded(ctx context.Context) error { // want Guarded:"^Fails Watches$"
	if err := ctx.Err(); err != nil {
		return err
	}
	return nil
}

func Selects(ctx context.Context, ready chan int) error { // want Selects:"^Fails Watches$"
	select {
	case <-ready:
		return nil
	case <-ctx.Done():
		return errGone
	}
}

func Swallows(ctx context.Context) error { // want Swallows:"^Watches$"
	log.Print(Guarded(ctx))
	return nil
}

func Labels(ctx context.Context) error { // want Labels:"^Ignores$"
	log.Print(ctx.Value("id"))
	return nil
}

func Detaches(ctx context.Context) error { return Guarded(context.WithoutCancel(ctx)) } // want Detaches:"^Ignores$"

func Keeps(ctx context.Context, into *context.Context) error { *into = ctx; return nil }

func Tags(ctx context.Context) context.Context { return context.WithValue(ctx, errGone, 1) } // want Tags:"^Derives$"

func Rooted() error { return Guarded(context.Background()) } // want Rooted:"^UsesRoot$"

func Dies() { log.Fatal("dead") } // want Dies:"^NeverReturns$"

func Naps() { time.Sleep(time.Second) } // want Naps:"^Sleeps$"

func Connects(addr string) (net.Conn, error) { return net.Dial("tcp", addr) } // want Connects:"^Network Opens$"

func Body(req *http.Request) (io.ReadCloser, error) { // want Body:"Fails .*Opens Streams"
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

type Strict struct{}

func (Strict) Save(ctx context.Context) error { return Guarded(ctx) } // want Save:"^Fails Watches$"
func (Strict) Drop(ctx context.Context) error { return Guarded(ctx) } // want Drop:"^Fails Watches$"
