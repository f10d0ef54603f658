package main

import (
	"context"
	_ "embed"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/examples/orders/orderspb"
	"github.com/belay/belay/service"
)

//go:embed schema.sql
var schema string

// A store keeps orders in PostgreSQL. It may be used once its component is ready.
type store struct {
	db     database
	stored metric.Int64Counter
}

// A database is what a store needs of a [pgxpool.Pool].
type database interface {
	Begin(context.Context) (pgx.Tx, error)
}

// component returns the component that owns the store's connections.
func (s *store) component(url string) service.Component {
	return service.Component{Name: "store", Run: func(ctx context.Context, ready func()) error {
		pool, err := pgxpool.New(ctx, url)
		if err != nil {
			return err
		}
		defer pool.Close()
		if err := s.open(ctx, pool); err != nil {
			return err
		}
		ready()
		<-ctx.Done()
		return nil
	}}
}

// open makes s use db, and creates the tables if they are missing.
func (s *store) open(ctx context.Context, db database) (err error) {
	s.db = db
	s.stored, err = otel.Meter("orders").Int64Counter("orders.stored",
		metric.WithDescription("New orders that this instance has stored."), metric.WithUnit("{order}"))
	if err != nil {
		return err
	}
	return retry(ctx, "create tables", func(ctx context.Context) error {
		return s.transact(ctx, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, schema)
			return err
		})
	})
}

// save stores an order and adds it to its item's total. Saving it again changes nothing.
func (s *store) save(ctx context.Context, order *orderspb.Order) error {
	return retry(ctx, "save order", func(ctx context.Context) error {
		var isNew bool
		err := s.transact(ctx, func(tx pgx.Tx) (err error) {
			isNew, err = insert(ctx, tx, order)
			return err
		})
		if err == nil && isNew {
			s.stored.Add(ctx, 1)
		}
		return err
	})
}

// transact calls fn in a transaction, and commits if it succeeds.
//
// A cancel before the commit rolls the transaction back. After that it is too late, and
// transact waits for the answer. So an error means that nothing was committed, unless the
// connection broke during the commit or the server took longer than finishGrace.
func (s *store) transact(ctx context.Context, fn func(pgx.Tx) error) error {
	tx, err := s.db.Begin(ctx)
	if err != nil {
		return err
	}
	finish, stop := cancel.Shield(ctx, finishGrace)
	defer stop()
	defer func() { _ = tx.Rollback(finish) }() // does nothing after a commit

	if err := fn(tx); err != nil {
		return err
	}
	if err := cancel.Check(ctx); err != nil { // the last chance to cancel
		return err
	}
	return tx.Commit(finish)
}

// insert adds an order to both tables unless it is there, and reports whether it did.
func insert(ctx context.Context, tx pgx.Tx, order *orderspb.Order) (bool, error) {
	id, item, quantity := order.GetId(), order.GetItem(), order.GetQuantity()
	added, err := tx.Exec(ctx, `INSERT INTO orders VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, id, item, quantity)
	if err != nil {
		return false, err
	}

	if added.RowsAffected() == 0 {
		var same bool
		err := tx.QueryRow(ctx, `SELECT item = $2 AND quantity = $3 FROM orders WHERE id = $1`, id, item, quantity).Scan(&same)
		if err == nil && !same {
			err = errIDTaken
		}
		return false, err
	}

	_, err = tx.Exec(ctx, `
		INSERT INTO totals VALUES ($1, $2)
		ON CONFLICT (item) DO UPDATE SET quantity = totals.quantity + excluded.quantity`, item, quantity)
	return err == nil, err
}
