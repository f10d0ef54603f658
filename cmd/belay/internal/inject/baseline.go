package inject

import (
	"context"
	"regexp"
	"strings"

	"github.com/belay/belay/cmd/belay/internal/inject/agent/protocol"
)

// baseline runs t with no cancel. A test that fails gets a second try, since it
// may be flaky, or may have needed a port that another run had.
func (rn *runner) baseline(ctx context.Context, t *test) (*run, error) {
	r, err := rn.run(ctx, t, protocol.Plan{}, firstPatience, nil)
	if err == nil && r.result != nil && r.result.Failed {
		return rn.run(ctx, t, protocol.Plan{}, firstPatience, nil)
	}
	return r, err
}

func (r *run) matchedNoTest() bool {
	return !r.began && strings.Contains(r.output, "testing: warning: no tests to run")
}

// testLogLine matches the first line that a test logged, without its position.
var testLogLine = regexp.MustCompile(`(?m)^\s+\S+\.go:\d+: *(?:\n\s+Error Trace:(?s:.*?)\n\s+Error:\s*)?(\S.*)$`)

// whyUnusable returns why a baseline is of no use, or "" if it is.
func (r *run) whyUnusable() string {
	withDetail := func(reason string) string {
		detail := firstLine(r.output)
		if m := crashStart.FindStringSubmatch(r.output); m != nil {
			detail = m[0]
		} else if m := testLogLine.FindStringSubmatch(r.output); m != nil {
			detail = m[1]
		}
		if runes := []rune(detail); len(runes) > 100 {
			detail = string(runes[:100]) + "..."
		}
		return strings.TrimSuffix(reason+": "+detail, ": ")
	}
	switch {
	case r.timedOut:
		return "it ran for longer than -timeout"
	case !r.began:
		return withDetail("the process exited before the test began")
	case r.result == nil:
		return withDetail("the process exited during the test")
	case r.result.Skipped:
		return "it skips itself"
	case !r.passed():
		return withDetail("it fails without a cancel")
	}
	return ""
}
