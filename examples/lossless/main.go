// Lossless sends a text file over loopback TCP in random fragments, and reads it
// back line by line under a short timeout: with Belay, and in two usual plain-Go
// ways. It counts what each one loses.
//
// Usage:
//
//	go run ./examples/lossless [FILE]
//
// Without a FILE it sends 100,000 generated lines.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
)

func main() {
	flag.Usage = func() { fmt.Fprintln(os.Stderr, "usage: lossless [FILE]") }
	flag.Parse()
	if flag.NArg() > 1 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(context.Background(), os.Stdout, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "lossless:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, args []string) error {
	text, err := load(args)
	if err != nil {
		return err
	}
	want := splitLines(text)
	fmt.Fprintf(out, "Sending %d lines (%d bytes) in random fragments. Each read times out after %v.\n\n",
		len(want), len(text), timeout)

	const row = "%-28s %9v %9v %10v %16v\n"
	fmt.Fprintf(out, row, "reader", "timeouts", "lost", "corrupted", "goroutines left")
	var failure error
	for _, reader := range readers {
		got, left, err := transfer(ctx, text, reader.read)
		if err != nil {
			return fmt.Errorf("%s: %w", reader.name, err)
		}
		lost, corrupted := compare(want, got.lines)
		fmt.Fprintf(out, row, reader.name, got.timeouts, lost, corrupted, left)
		if reader.lossless && lost+corrupted+left > 0 {
			failure = errors.New(reader.name + " should have lost nothing and left nothing")
		}
	}
	return failure
}

func load(args []string) ([]byte, error) {
	if len(args) > 0 {
		return os.ReadFile(args[0])
	}
	var text []byte
	for i := range 100_000 {
		text = fmt.Appendf(text, "line %06d %s\n", i, strings.Repeat("-", i%70))
	}
	return text, nil
}

// splitLines returns the lines that a reader should get, using none of the readers.
func splitLines(text []byte) []string {
	var lines []string
	for line := range bytes.Lines(text) {
		lines = append(lines, trimEnding(string(line)))
	}
	return lines
}

func trimEnding(line string) string {
	return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
}

// compare counts the lines of want that did not arrive whole and in order, and the
// lines of got that were never sent, or not sent at that position.
func compare(want, got []string) (lost, corrupted int) {
	places := make(map[string][]int)
	for i, line := range want {
		places[line] = append(places[line], i)
	}
	next := 0
	for _, line := range got {
		ahead := places[line]
		for len(ahead) > 0 && ahead[0] < next {
			ahead = ahead[1:]
		}
		if places[line] = ahead; len(ahead) == 0 {
			corrupted++
		} else {
			next = ahead[0] + 1
		}
	}
	return len(want) - (len(got) - corrupted), corrupted
}
