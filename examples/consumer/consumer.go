package main

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/cancel"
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
	grace  time.Duration
}

// run consumes until ctx ends or something fails. When it returns, each message
// that it fetched has been written and acknowledged, or else handed back.
func (c consumer) run(ctx context.Context) (err error) {
	// Shutdown has two phases: fetching stops with ctx, and the rest stops with work.
	work, stop := cancel.Shield(ctx, c.grace)
	defer stop()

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
			return ignoreGraceExpiry(work, err)
		}
		// The hooks never see a delivered batch, so acknowledge it or hand it back here.
		if err := c.write(work, batch); err != nil {
			return errors.Join(ignoreGraceExpiry(work, err), forEachName(batch, c.broker.HandBack))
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

// ignoreGraceExpiry returns err, or nil if err says that the grace period has expired.
// Handing back the remaining messages is then a normal way to end.
func ignoreGraceExpiry(work context.Context, err error) error {
	if work.Err() != nil && errors.Is(err, work.Err()) {
		return nil
	}
	return err
}
