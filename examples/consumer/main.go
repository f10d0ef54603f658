// Consumer processes messages at least once: it fetches them, enriches them in
// parallel, writes them in batches, and only then acknowledges them.
//
// Its broker is a directory in which each file is a message. For each it appends
// a line of JSON with the file's size and checksum to the output, and then
// deletes the file:
//
//	mkdir spool && echo hello >spool/first
//	go run ./examples/consumer -spool spool -out index.jsonl
//
// On Ctrl-C it stops fetching and finishes what it has, for at most the grace
// period. Whatever is left goes back to the directory, and the exit code is then 1.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/belay/belay/service"
)

func main() {
	dir := flag.String("spool", "", "`directory` of messages; each is deleted once it is processed")
	out := flag.String("out", "index.jsonl", "`file` to append the records to, outside the spool")
	grace := flag.Duration("grace", 5*time.Second, "how long to drain on shutdown")
	flag.Parse()
	if *dir == "" || *grace <= 0 || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	os.Exit(service.Main(service.Config{Grace: *grace}, service.Component{
		Name: "consumer",
		Run:  func(ctx context.Context, ready func()) error { return run(ctx, *dir, *out, ready) },
	}))
}

func run(ctx context.Context, dir, out string, ready func()) (err error) {
	spool, err := openSpool(dir)
	if err != nil {
		return err
	}
	if spool.contains(out) {
		return fmt.Errorf("the output %s is in the spool, and would be consumed", out)
	}
	index, err := openIndex(out)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, index.Close()) }()
	ready()
	return consumer{broker: spool, enrich: spool.describe, write: index.write}.run(ctx)
}
