package cancel_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/internal/await/errtest"
	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/testutil"
)

func TestWhyIsZeroWhileLiveAndOnlyTheCauseForPlainGo(t *testing.T) {
	token := cancel.NewToken(t.Context())
	assert.Zero(t, cancel.Why(token))
	below := waittest.Done(token)
	token.Cancel(errKilled)

	assert.Equal(t, cancel.Reason{Cause: waittest.ErrCause}, cancel.Why(below))
	assert.Equal(t, cancel.Reason{Cause: waittest.ErrCause}, cancel.Why(cancel.NewToken(below)))
	assert.Zero(t, cancel.Why(context.WithoutCancel(token)))
}

func TestWhyFindsTheTokenThatWasCanceledFirst(t *testing.T) {
	causes := errtest.Unusual()
	causes["plain"] = context.Canceled
	for name, cause := range causes {
		parent := cancel.NewToken(t.Context())
		child := parent.Child()
		ctx, stop := context.WithTimeout(child, time.Hour)
		_, file, line, _ := runtime.Caller(0)
		parent.Cancel(cause)
		parent.Cancel(cause)
		child.Cancel(cause)
		stop()

		reason := cancel.Why(ctx)
		assert.Equal(t, "token canceled", reason.What, name)
		assert.Equal(t, fmt.Sprintf("%s:%d", file, line+1), reason.Site, name)
		assert.Contains(t, reason.String(), reason.Site, name)
		assert.Len(t, reason.LogValue().Group(), 3, name)
	}
}

func TestWhyFollowsTheParentThatEndedAMerge(t *testing.T) {
	first, second := cancel.NewToken(t.Context()), cancel.NewToken(t.Context())
	merged, stop := cancel.Merge(first, second)
	second.Cancel(nil)
	stop()
	first.Cancel(nil)
	assert.Equal(t, cancel.Why(second), cancel.Why(merged))
	assert.NotEqual(t, cancel.Why(first), cancel.Why(merged))

	merged, stop = cancel.Merge(t.Context())
	stop()
	assert.Equal(t, "merge stopped", cancel.Why(merged).What)
}

func TestAShieldsGraceFollowsItsParentsEnd(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		token := cancel.NewToken(ctx)
		shield, stop := cancel.Shield(token, time.Second)
		defer stop()
		stopped, stopEarly := cancel.Shield(token, time.Second)
		token.Cancel(nil)
		assert.Zero(t, cancel.Why(shield))
		stopEarly()
		assert.Equal(t, cancel.Reason{Cause: context.Canceled, What: "shield stopped"}, cancel.Why(stopped))

		<-shield.Done()
		want := cancel.Reason{Cause: cancel.ErrGraceExpired, What: "grace expired", After: new(cancel.Why(token))}
		assert.Equal(t, want, cancel.Why(shield))
	})
}

func TestAReasonAsTextAndInALog(t *testing.T) {
	for _, c := range []struct {
		reason       cancel.Reason
		text, logged string
	}{
		{cancel.Reason{}, "", ""},
		{cancel.Reason{Cause: context.Canceled}, "context canceled", ` why.cause="context canceled"`},
		{cancel.Reason{Cause: errors.New("a\nb"), What: "lost"}, "lost: a", ` why.what=lost why.cause="a\nb"`},
		{
			cancel.Reason{What: "expired", Site: "a.go:1", After: &cancel.Reason{Cause: errKilled, What: "failed", Task: "x"}},
			"expired at a.go:1, after failed (x): signal: killed",
			` why.what=expired why.site=a.go:1 why.after.what=failed why.after.task=x why.after.cause="signal: killed"`,
		},
	} {
		assert.Equal(t, c.text, c.reason.String())
		var log strings.Builder
		slog.New(slog.NewTextHandler(&log, nil)).Info("m", "why", c.reason)
		_, logged, found := strings.Cut(log.String(), "msg=m")
		require.True(t, found)
		assert.Equal(t, c.logged+"\n", logged)
	}
}
