package main

// These tests plant bugs, to show that the scenarios in cancel_test.go catch them.
// Do not copy the code in this file.

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/examples/orders/orderspb"
	"github.com/belay/belay/testutil"
)

func TestCatchesACommitReportedAsAFailure(t *testing.T) {
	r := newRig(t)
	r.api.store.db = plantedDatabase{r.api.store.db, func(ctx context.Context, tx pgx.Tx) pgx.Tx {
		return unshieldedCommit{tx, ctx}
	}}
	assertCaught(t, r, r.placeScenario(r.api), "assertion", "stored if and only if Place succeeded")
}

func TestCatchesARollbackUnderADeadContext(t *testing.T) {
	r := newRig(t)
	r.consumer.store.db = plantedDatabase{r.consumer.store.db, func(ctx context.Context, tx pgx.Tx) pgx.Tx {
		return unshieldedRollback{tx, ctx}
	}}
	assertCaught(t, r, r.consumerScenario(), "assertion", "a rollback failed")
}

func TestCatchesAHandlerThatLeaks(t *testing.T) {
	r := newRig(t)
	assertCaught(t, r, r.placeScenario(leakingAPI{r.api}), "leak", "leakingAPI.Place")
}

// assertCaught checks that a run fails in the given way, and that it takes a cancel.
func assertCaught(t *testing.T, r *rig, scenario testutil.Scenario, kind, message string) {
	report := testutil.Survey(t, scenario, testutil.Through(r.postgres))
	require.NotEmpty(t, report.Failures)
	var messages string
	for _, failure := range report.Failures {
		t.Logf("%s: %s", failure.Point, failure.Kind)
		assert.NotContains(t, failure.Point, "untouched")
		if failure.Kind == kind {
			messages += failure.Message
		}
	}
	assert.Contains(t, messages, message)
}

// A plantedDatabase changes each transaction that it begins.
type plantedDatabase struct {
	database
	plant func(context.Context, pgx.Tx) pgx.Tx
}

func (d plantedDatabase) Begin(ctx context.Context) (pgx.Tx, error) {
	tx, err := d.database.Begin(ctx)
	if err != nil {
		return nil, err
	}
	return d.plant(ctx, tx), nil
}

// unshieldedCommit acts as if transact called tx.Commit(ctx).
type unshieldedCommit struct {
	pgx.Tx
	ctx context.Context
}

func (tx unshieldedCommit) Commit(context.Context) error { return tx.Tx.Commit(tx.ctx) }

// unshieldedRollback acts as if transact deferred tx.Rollback(ctx).
type unshieldedRollback struct {
	pgx.Tx
	ctx context.Context
}

func (tx unshieldedRollback) Rollback(context.Context) error { return tx.Tx.Rollback(tx.ctx) }

// leakingAPI tries to answer a cancel promptly, and leaves a goroutine that nobody will
// receive from.
type leakingAPI struct{ *api }

func (a leakingAPI) Place(ctx context.Context, order *orderspb.Order) (*orderspb.Receipt, error) {
	saved := make(chan error)
	go func() { saved <- a.store.save(ctx, order) }()
	select {
	case err := <-saved:
		return &orderspb.Receipt{Id: order.GetId()}, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
