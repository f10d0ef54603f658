package cases

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/audit/deadcleanup/testdata/lib"
	"github.com/belay/belay/cancel"
)

type store interface {
	Put(context.Context, string) error
	Get(context.Context, string) error
	Delete(context.Context, string) error
	Flush(context.Context) error
	HandleCancel(context.Context)
	Notify(context.Context)
}

func undo(ctx context.Context, s store) { s.Delete(ctx, "k") }

func undoDetached(ctx context.Context, s store) { s.Delete(context.WithoutCancel(ctx), "k") }

func errorPath(ctx context.Context, s store) error {
	if err := s.Put(ctx, "k"); err != nil {
		undo(ctx, s) // want "the very reason"
		undoDetached(ctx, s)
		return err
	}
	return s.Delete(ctx, "old")
}

func fallback(ctx context.Context, s store) error {
	if err := s.Get(ctx, "k"); err != nil {
		return s.Put(ctx, "k")
	}
	return nil
}

func child(ctx context.Context, s store) error {
	<-ctx.Done()
	grace, stop := context.WithTimeout(ctx, time.Second)
	defer stop()
	return s.Flush(grace) // want "already ended"
}

func afterLoop(ctx context.Context, s store, in chan string) {
loop:
	for {
		select {
		case k, ok := <-in:
			if !ok {
				break loop
			}
			s.Put(ctx, k)
		case <-ctx.Done():
			break loop
		}
	}
	s.Flush(ctx) // want "already ended"
}

func periodic(ctx context.Context, s store, tick chan time.Time) {
	for {
		select {
		case <-tick:
			s.Flush(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func parentLives(ctx context.Context, s store) error {
	attempt, stop := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer stop()
	<-attempt.Done()
	return s.Flush(ctx)
}

func statement(ctx context.Context, db *sql.DB) error {
	defer db.ExecContext(ctx, "DELETE FROM locks") // want "deferred call"
	_, err := db.ExecContext(ctx, "UPDATE t SET n = 1")
	return err
}

func acquire(ctx context.Context, s store) (release func()) {
	s.Put(ctx, "lock")
	return func() { s.Delete(ctx, "lock") }
}

func returnedCleanup(ctx context.Context, s store) error {
	defer acquire(ctx, s)() // want "deferred call"
	return s.Put(ctx, "k")
}

type lease struct {
	ctx context.Context
	s   store
}

func (l *lease) end() error { return l.s.Delete(l.ctx, "lock") }

func inField(ctx context.Context, s store) error {
	l := &lease{ctx, s}
	defer l.end() // want "deferred call"
	return s.Put(ctx, "k")
}

func onCancel(ctx context.Context, s store) {
	context.AfterFunc(ctx, func() { s.Flush(ctx) }) // want "already ended"
	context.AfterFunc(ctx, func() { s.HandleCancel(ctx) })
}

func canceledFirst(s store) {
	ctx, stop := context.WithCancel(context.Background())
	defer s.Flush(ctx) // want "already ended"
	defer stop()
}

func root(s store) {
	ctx := context.Background()
	defer s.Flush(ctx)
	s.Put(ctx, "k")
}

func (l *lease) close() { l.s.Notify(l.ctx) }

func (l *lease) onlyTells() {
	defer l.close()
	<-l.ctx.Done()
	slog.InfoContext(l.ctx, "over")
}

func replaced(ctx context.Context, s store, fresh func() context.Context) {
	for range 2 {
		if ctx.Err() != nil {
			ctx = fresh()
			s.Get(ctx, "k")
		}
	}
}

func explains(ctx context.Context) error {
	<-ctx.Done()
	return errors.Join(ctx.Err(), context.Cause(ctx))
}

func groupWatcher(ctx context.Context, srv *http.Server) error {
	g, running := errgroup.WithContext(ctx)
	g.Go(srv.ListenAndServe)
	g.Go(func() error {
		<-running.Done()
		return srv.Shutdown(ctx) // want "already ended"
	})
	return g.Wait()
}

func (l *lease) put(ctx context.Context) error { return l.s.Put(ctx, "k") }

func errorThroughHelper(ctx context.Context, l *lease, keys []string) error {
	for range keys {
		if err := l.put(ctx); err != nil {
			for _, k := range keys {
				l.s.Delete(ctx, k) // want "the very reason"
			}
			return err
		}
	}
	return nil
}

func failedGroup(ctx context.Context, s store) error {
	var g errgroup.Group
	g.Go(func() error { return s.Put(ctx, "k") })
	if err := g.Wait(); err != nil {
		return errors.Join(err, s.Delete(ctx, "k")) // want "the very reason"
	}
	return nil
}

func deferredMainJob(ctx context.Context, s store) error {
	defer func() { s.Notify(ctx) }()
	return s.Flush(ctx)
}

func closesRegardless(ctx context.Context, s store, closeConn func(context.Context)) error {
	defer closeConn(ctx)
	return s.Put(ctx, "k")
}

func drain(ctx context.Context, idle chan int) {
	select {
	case <-idle:
	case <-ctx.Done():
	}
}

func stepsOfAShutdown(ctx context.Context, idle chan int, srv *http.Server) {
	drain(ctx, idle)
	srv.Shutdown(ctx)
}

// The last of these is too deep to be inlined.
func deep1(ctx context.Context, s store) error { return deep2(ctx, s) }
func deep2(ctx context.Context, s store) error { return deep3(ctx, s) }
func deep3(ctx context.Context, s store) error { return deep4(ctx, s) }
func deep4(ctx context.Context, s store) error { return deep5(ctx, s) }
func deep5(ctx context.Context, s store) error { return removeDetached(ctx, s) }

func removeDetached(ctx context.Context, s store) error {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer stop()
	return s.Delete(ctx, "k")
}

func detachedFarDown(ctx context.Context, s store) error {
	defer deep1(ctx, s)
	return s.Put(ctx, "k")
}

func mirrorsADeletion(ctx context.Context, source, mirror store) error {
	if err := source.Get(ctx, "k"); err != nil {
		if !os.IsNotExist(err) {
			return err
		}
		return mirror.Delete(ctx, "k")
	}
	return nil
}

type ledger struct{ open map[string]bool }

func (l *ledger) strike(ctx context.Context, key string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	delete(l.open, key)
	return nil
}

func (l *ledger) forget(ctx context.Context, key string) error {
	slog.InfoContext(ctx, "forgetting", "key", key)
	delete(l.open, key)
	return nil
}

func byWhatTheCalleeDoes(ctx context.Context, l *ledger, s store) error {
	defer l.strike(ctx, "a") // want "deferred call"
	defer l.forget(ctx, "b")
	return s.Put(ctx, "k")
}

func explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func onlyExplains(ctx context.Context, done chan error) error {
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return explain(ctx, nil)
	}
}

func tellsAHook(ctx context.Context, s store, onEnd func(context.Context, error) error) (err error) {
	defer func() { err = onEnd(ctx, err) }()
	return s.Flush(ctx)
}

func pollsWithinItsGrace(ctx context.Context, busy func() bool, srv *http.Server) error {
poll:
	for busy() {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			break poll
		}
	}
	return srv.Shutdown(ctx)
}

func signalOrFailure(ctx context.Context, failed <-chan error, srv *http.Server) error {
	select {
	case <-failed:
	case <-ctx.Done():
	}
	return srv.Shutdown(ctx) // want "already ended"
}

func wrapsItsError(ctx context.Context, s store) (err error) {
	defer func() { err = cancel.Wrap(ctx, err) }()
	<-ctx.Done()
	return cancel.Wrap(ctx, errors.New("killed"))
}

type session interface {
	Context() context.Context
	Send(context.Context, *reply) error
	Hangup(context.Context) error
	Close(context.Context) error
}

type reply struct{ code int }

type replies interface{ Failure(id string) *reply }

func repliesWithAnError(ctx context.Context, s store, to session, r replies) error {
	if err := s.Get(ctx, "k"); err != nil {
		_ = to.Send(ctx, r.Failure("k"))
		return err
	}
	return nil
}

func closeOutOfSight(ctx context.Context, s store, c session) error {
	defer c.Close(ctx)
	return s.Put(ctx, "k")
}

func contextOfTheReceiver(c, other session) {
	ctx := c.Context()
	defer c.Hangup(ctx)
	defer other.Hangup(ctx) // want "deferred"
	<-ctx.Done()
}

func asksTwice(ctx context.Context, db *sql.DB) (err error) {
	rows, err := db.QueryContext(ctx, "q")
	if err != nil {
		return err
	}
	for rows.Next() {
	}
	if rows.Err() != nil {
		return rows.Err()
	}
	return nil
}

func wantsAnEndedContext(s store) error {
	ctx, stop := context.WithCancel(context.Background())
	stop()
	return s.Put(ctx, "k")
}

func cancelsOnAFailure(ctx context.Context, s store, keys <-chan string) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for k := range keys {
		if err := s.Put(ctx, k); err != nil {
			stop()
		}
	}
}

// stopAll does its work in any case. Its context limits only the wait.
func stopAll(ctx context.Context, stop func()) error {
	done := make(chan struct{})
	go func() { stop(); close(done) }()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func cleanupGoesOnInTheBackground(ctx context.Context, s store, stop func()) error {
	defer stopAll(ctx, stop)
	return s.Put(ctx, "k")
}

func reason(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	return nil
}

func returnsTheReason(ctx context.Context, done <-chan error) error {
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return reason(ctx)
	}
}

func returnsTheReasonForItsOwnCancel(parent context.Context, s store) error {
	ctx, cancel := context.WithCancelCause(parent)
	cancel(s.Put(ctx, "k"))
	return reason(ctx)
}

func aroundTheCallersWork(ctx context.Context, s store, work func() error) error {
	defer s.Delete(ctx, "lock") // want "by the time the deferred call runs"
	return work()
}

type daemon struct {
	ctx, parent context.Context
	cancel      context.CancelFunc
	server      *http.Server
}

func newDaemon(parent context.Context) *daemon {
	s := &daemon{parent: parent}
	s.ctx, s.cancel = context.WithCancel(parent)
	return s
}

func (s *daemon) cancelsFirst() error {
	s.cancel()
	return s.server.Shutdown(s.ctx) // want "has already ended"
}

func (s *daemon) cancelsLast() error {
	defer s.cancel()
	return s.server.Shutdown(s.ctx)
}

func (s *daemon) usesOtherContexts(next *daemon) error {
	s.cancel()
	s.server.Shutdown(next.ctx)
	return s.server.Shutdown(s.parent)
}

type unlocker interface{ unlock(context.Context) error }

type sqlLock struct{ db *sql.DB }

func (l sqlLock) unlock(ctx context.Context) error { return l.db.PingContext(ctx) }

type loggedLock struct{ next unlocker }

func (l loggedLock) unlock(ctx context.Context) error { return l.next.unlock(ctx) }

func throughAWrapper(ctx context.Context, l unlocker, s store) error {
	defer l.unlock(ctx) // want "by the time the deferred call runs"
	return s.Put(ctx, "k")
}

func goesOnAfterATimeout(ctx context.Context, s store, ready <-chan int) {
	wait, stop := context.WithTimeout(ctx, time.Second)
	defer stop()
	select {
	case <-ready:
	case <-wait.Done():
		s.Put(ctx, "k")
	}
}

type locks interface {
	Acquire(context.Context) (int, error)
	Release(context.Context, int) error
}

func sureOnlyOfWhatIsLeftBehind(ctx context.Context, db *sql.DB, l locks, s store, srv *http.Server, hook func(context.Context) error) error {
	id, _ := l.Acquire(ctx)
	defer l.Release(ctx, id)            // want "^this cleanup"
	defer db.ExecContext(ctx, "UNLOCK") // want "^this cleanup"
	defer s.Flush(ctx)                  // want "^unsure: this cleanup"
	defer srv.Shutdown(ctx)             // want "^unsure: this cleanup"
	defer hook(ctx)                     // want "^unsure: this cleanup"
	return s.Put(ctx, "k")
}

func sureOnlyOfAnUndo(ctx context.Context, db *sql.DB, l locks, s store) error {
	id, _ := l.Acquire(ctx)
	if err := s.Put(ctx, "k"); err != nil {
		l.Release(ctx, id)            // want "^this cleanup"
		db.ExecContext(ctx, "INSERT") // want "^unsure: this cleanup"
		return err
	}
	return nil
}

func sureOfItsOwnCheck(ctx context.Context, db *sql.DB) (err error) {
	select {
	case <-ctx.Done():
		err = ctx.Err()
	default:
		err = db.Ping()
	}
	if err != nil {
		db.ExecContext(ctx, "DELETE") // want "^this cleanup"
		return err
	}
	return nil
}

func leavesNothingForCertain(ctx context.Context, c *lib.Cursor, l lib.Lock, tx *sql.Tx, s store) error {
	defer c.Close(ctx)                 // want "^unsure: this cleanup"
	defer l.Unlock(ctx)                // want "^unsure: this cleanup"
	defer tx.ExecContext(ctx, "RESET") // want "^unsure: this cleanup"
	return s.Put(ctx, "k")
}
