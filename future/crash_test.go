package future_test

import (
	"context"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/future"
)

func crash(context.Context) (int, error) { panic("not hidden") }

// Each case runs in a child process, which must not get past its wait.
func TestAPanicThatNobodyIsCertainToAwaitCrashes(t *testing.T) {
	cases := map[string]func(context.Context){
		"Go": func(ctx context.Context) { future.Go(ctx, crash).Stop() },
		"Scope.Go": func(ctx context.Context) {
			s := future.NewScope(ctx, future.OnError(func(error) {}))
			s.Go(void(crash))
			_ = s.Close()
		},
		"Spawn": func(ctx context.Context) {
			s := future.NewScope(ctx)
			<-future.Spawn(s, crash).Done()
		},
		"Set": func(ctx context.Context) {
			s := future.NewSet[int](ctx)
			s.Go(crash)
			s.Close()
		},
	}
	if run := cases[os.Getenv("BELAY_TEST_CRASH")]; run != nil {
		run(t.Context())
		os.Exit(0)
	}
	for name := range cases {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "BELAY_TEST_CRASH="+name)
		out, err := cmd.CombinedOutput()
		assert.Error(t, err, name)
		assert.Contains(t, string(out), "panic: not hidden", name)
		assert.Contains(t, string(out), "future_test.crash", name)
	}
}
