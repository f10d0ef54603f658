package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
)

// trialVariable is the environment variable that makes the command run one
// isolated trial and exit.
const trialVariable = "BELAY_BENCH_TRIAL"

// An isolatedTrial is a trial that runs in a new process. The runtime never frees
// a goroutine's descriptor, and chooses the size of new stacks from the stacks
// that it has seen, so earlier work in the same process would affect the figures.
type isolatedTrial struct {
	name  string
	trial trial
}

type trialRequest struct {
	Name string
	N    int
}

func (p isolatedTrial) measure(ctx context.Context, n int) (result sample, err error) {
	self, err := os.Executable()
	if err != nil {
		return result, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), trialVariable+"="+string(must(json.Marshal(trialRequest{p.name, n}))))
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return result, fmt.Errorf("%s, size %s: %w", p.name, formatCount(n), err)
	}
	err = json.Unmarshal(out, &result)
	return result, err
}

func runIsolatedTrial(ctx context.Context, request string, out io.Writer) error {
	var r trialRequest
	if err := json.Unmarshal([]byte(request), &r); err != nil {
		return fmt.Errorf("%s: %w", trialVariable, err)
	}
	var trials []isolatedTrial
	for _, w := range memoryRows() {
		trials = append(trials, w.belay, w.peer)
	}
	for _, g := range scaleRows() {
		trials = append(trials, g.isolatedTrial)
	}
	i := slices.IndexFunc(trials, func(p isolatedTrial) bool { return p.name == r.Name })
	if i < 0 {
		return fmt.Errorf("%s: no trial is named %q", trialVariable, r.Name)
	}
	runtime.GC() // this and the meter's collection empty the sync.Pools that were filled at startup
	return json.NewEncoder(out).Encode(measure(ctx, trials[i].trial, r.N))
}
