package stream_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"strings"
	"time"

	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
)

// A read that times out in mid-line loses nothing.
func ExampleReader() {
	conn, peer := net.Pipe()
	r := stream.NewReader(conn, stream.RequireNewline())
	defer r.Close()

	rest := make(chan string)
	go func() {
		_, _ = io.WriteString(peer, "half a ")
		_, _ = io.WriteString(peer, <-rest)
	}()

	ctx, stop := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer stop()
	_, err := r.ReadLine(ctx)
	fmt.Println(err)

	rest <- "line\n"
	line, err := r.ReadLine(context.Background())
	fmt.Printf("%q %v\n", line, err)
	// Output:
	// context deadline exceeded
	// "half a line" <nil>
}

// A client that makes one request at a time reads each reply on its own goroutine.
func ExampleOwnDeadline() {
	conn, server := connectOverTCP()
	defer server.Close()

	r := stream.NewReader(conn, stream.OwnDeadline(), stream.RequireNewline())
	defer r.Close()

	// The timeout comes from a context, and not from conn.SetReadDeadline.
	_, _ = io.WriteString(server, "a slow ")
	ctx, stop := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer stop()
	_, err := r.ReadLine(ctx)
	fmt.Println(err)

	_, _ = io.WriteString(server, "reply\n")
	line, err := r.ReadLine(context.Background())
	fmt.Printf("%q %v\n", line, err)
	// Output:
	// context deadline exceeded
	// "a slow reply" <nil>
}

// connectOverTCP returns the two ends of a loopback connection.
func connectOverTCP() (client, server net.Conn) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	if client, err = net.Dial("tcp", l.Addr().String()); err != nil {
		log.Fatal(err)
	}
	if server, err = l.Accept(); err != nil {
		log.Fatal(err)
	}
	_ = l.Close()
	return client, server
}

// A prompt that gives up leaves no goroutine behind to swallow the next keystrokes.
func ExampleKeepOpen() {
	stdin, keyboard, err := os.Pipe() // in place of os.Stdin
	if err != nil {
		log.Fatal(err)
	}
	defer stdin.Close()
	defer keyboard.Close()

	ask := func(ctx context.Context, timeout time.Duration) string {
		r := stream.NewReader(stdin, stream.KeepOpen())
		defer r.Close()
		ctx, stop := context.WithTimeout(ctx, timeout)
		defer stop()
		answer, err := r.ReadLine(ctx)
		if err != nil {
			return "no answer"
		}
		return string(answer)
	}
	fmt.Println(ask(context.Background(), 10*time.Millisecond))
	_, _ = keyboard.WriteString("yes\n")
	fmt.Println(ask(context.Background(), time.Minute))
	// Output:
	// no answer
	// yes
}

// Reading goes on after a line that is too long.
func ExampleMaxSize() {
	r := stream.NewReader(strings.NewReader("short\r\nfar, far too long\r\nlast"), stream.MaxSize(8))
	defer r.Close()
	for {
		line, err := r.ReadLine(context.Background())
		if errors.Is(err, stream.ErrTooLong) {
			fmt.Println(err)
			continue
		} else if err != nil {
			break
		}
		fmt.Println(string(line))
	}
	// Output:
	// short
	// stream: message too long: the limit is 8 bytes
	// last
}

// A connection that breaks in the middle of a line can look like one that ended.
// Without RequireNewline, the second read would return "pay 10".
func ExampleRequireNewline() {
	conn, peer := net.Pipe()
	r := stream.NewReader(conn, stream.RequireNewline())
	defer r.Close()
	go func() {
		_, _ = io.WriteString(peer, "hello\npay 10") // of "pay 1000\n"
		peer.Close()
	}()
	for range 2 {
		line, err := r.ReadLine(context.Background())
		fmt.Printf("%q %v\n", line, err)
	}
	// Output:
	// "hello" <nil>
	// "" unexpected EOF
}

func ExampleReader_ReadJSON() {
	r := stream.NewReader(strings.NewReader(`{"ID": 1} {"ID": 2} {"ID"`))
	defer r.Close()
	for {
		var event struct{ ID int }
		if err := r.ReadJSON(context.Background(), &event); err != nil {
			fmt.Printf("%v in %s\n", err, r.Buffered())
			break
		}
		fmt.Println(event.ID)
	}
	// Output:
	// 1
	// 2
	// unexpected EOF in {"ID"
}

func ExampleReader_ReadToken() {
	r := stream.NewReader(strings.NewReader("  SET greeting hello, world\n"))
	defer r.Close()
	ctx := context.Background()
	for range 2 {
		word, err := r.ReadToken(ctx, bufio.ScanWords)
		fmt.Printf("%q %v\n", word, err)
	}
	value, err := r.ReadLine(ctx)
	fmt.Printf("%q %v\n", value, err)
	// Output:
	// "SET" <nil>
	// "greeting" <nil>
	// "hello, world" <nil>
}

// Lines makes a Reader one case among others.
func ExampleReader_Lines() {
	r := stream.NewReader(strings.NewReader("one\ntwo\n"))
	defer r.Close()
	lines := r.Lines()
	defer lines.Close()

	err := sel.Loop(context.Background(),
		sel.On(lines, func(line string, err error) error {
			if err == io.EOF {
				return sel.ErrBreak
			} else if err != nil {
				return err
			}
			fmt.Println(line)
			return nil
		}),
		sel.Every(time.Minute, func() error { fmt.Println("heartbeat"); return nil }),
	)
	fmt.Println(err)
	// Output:
	// one
	// two
	// <nil>
}

// After a greeting, the connection goes to code that knows nothing of the Reader.
func ExampleReader_Detach() {
	conn := strings.NewReader("UPGRADE\nraw bytes")
	ctx := context.Background()
	r := stream.NewReader(conn, stream.RequireNewline())
	defer r.Close()
	if _, err := r.ReadLine(ctx); err != nil {
		fmt.Println(err)
		return
	}
	unread, err := r.Detach(ctx)
	if err != nil {
		fmt.Println(err)
		return
	}
	rest, err := io.ReadAll(io.MultiReader(strings.NewReader(string(unread)), conn))
	fmt.Println(string(rest), err)
	// Output: raw bytes <nil>
}

func ExampleWriter() {
	ctx := context.Background()
	w := stream.NewWriter(os.Stdout, stream.KeepOpen())
	defer w.Close()

	err := errors.Join(
		w.WriteLine(ctx, []byte("hello")),
		w.WriteJSON(ctx, map[string]int{"answer": 42}),
		w.Shutdown(ctx),
	)
	fmt.Println(err)
	// Output:
	// hello
	// {"answer":42}
	// <nil>
}

// Close hands back what a peer that stopped reading did not take.
func ExampleUnsentError() {
	conn, peer := net.Pipe()
	defer peer.Close()
	w := stream.NewWriter(conn)
	fmt.Println(w.WriteLine(context.Background(), []byte("anyone there?")))

	ctx, stop := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer stop()
	if unsent, ok := errors.AsType[*stream.UnsentError](w.Shutdown(ctx)); ok {
		fmt.Printf("%q\n", unsent.Data)
	}
	// Output:
	// <nil>
	// "anyone there?\n"
}

// A copy that is canceled can be taken up again.
func ExampleCopy() {
	src, peer := io.Pipe()
	var dst strings.Builder
	r, w := stream.NewReader(src), stream.NewWriter(&dst)
	defer r.Close()
	defer w.Close()

	ctx, stop := context.WithCancel(context.Background())
	go func() {
		_, _ = io.WriteString(peer, "before, ")
		stop()
		_, _ = io.WriteString(peer, "after")
		peer.Close()
	}()
	first, _ := stream.Copy(ctx, w, r)
	second, err := stream.Copy(context.Background(), w, r)
	fmt.Println(dst.String(), first+second, err)
	// Output: before, after 13 <nil>
}

// A connection that arrives after a canceled Accept goes to the next one.
func ExampleListener() {
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	l := stream.NewListener(tcp)
	defer l.Close()

	ctx, stop := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer stop()
	_, err = l.Accept(ctx)
	fmt.Println(err)

	client, err := net.Dial("tcp", tcp.Addr().String())
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()
	conn, err := l.Accept(context.Background())
	if err != nil {
		fmt.Println(err)
		return
	}
	defer conn.Close()
	fmt.Println(conn.RemoteAddr().String() == client.LocalAddr().String())
	// Output:
	// context deadline exceeded
	// true
}
