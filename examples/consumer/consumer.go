package main

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/service"
	"github.com/belay/belay/stream"
)

const (
	workers   = 4
	batchSize = 100
	batchWait = 200 * time.Millisecond
)

// A broker hands out messages, identified by name. Each must be acknowledged or handed back.
type broker interface {
	// Fetch waits for a message. If it is canceled, it has taken none.
	Fetch(ctx context.Context) (string, error)
	Ack(name string) error
	HandBack(name string) error
}

// A record is the result of enriching a message.
type record struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

type consumer struct {
	broker broker
	enrich func(ctx context.Context, name string) (record, error)
	write  func(ctx context.Context, batch []record) error
}

// run consumes until ctx ends or something fails. When it returns, each message
// that it fetched has been written and acknowledged, or else handed back.
func (c consumer) run(ctx context.Context) (err error) {
	// Shutdown has two phases: fetching stops with ctx, and the rest stops with work.
	work := service.Hard(ctx)

	// Hooks run inside Close, one at a time, so they may set err.
	handBack := func(name string) { err = errors.Join(err, c.broker.HandBack(name)) }
	messages := stream.New(work, c.broker.Fetch).OnDiscard(handBack)
	records := stream.Map(work, stream.Until(ctx, messages), workers, c.enrich).
		OnDiscard(func(r record) { handBack(r.Name) })
	batches := stream.Batch(records, batchSize, batchWait)
	defer func() {
		closeErr := batches.Close()
		err = errors.Join(err, closeErr)
	}()

	for batch, err := range batches.All(work) {
		if err != nil {
			return err
		}
		// The hooks never see a delivered batch, so acknowledge it or hand it back here.
		if err := c.write(work, batch); err != nil {
			return errors.Join(err, forEachName(batch, c.broker.HandBack))
		}
		if err := forEachName(batch, c.broker.Ack); err != nil {
			return err
		}
	}
	return nil
}

func forEachName(batch []record, fn func(name string) error) (err error) {
	for _, r := range batch {
		err = errors.Join(err, fn(r.Name))
	}
	return err
}
