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

// probeVariable, in the environment, makes the command run one probe and no more.
const probeVariable = "BELAY_BENCH_PROBE"

// A probe is a trial that needs a fresh process. The runtime never frees a
// goroutine's descriptor, and sizes new stacks by those that it has seen, so what
// ran before would show in the figures.
type probe struct {
	name  string
	trial trial
}

type probeRequest struct {
	Name string
	N    int
}

func (p probe) measure(ctx context.Context, n int) (result sample, err error) {
	self, err := os.Executable()
	if err != nil {
		return result, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), probeVariable+"="+string(must(json.Marshal(probeRequest{p.name, n}))))
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return result, fmt.Errorf("%s, size %s: %w", p.name, count(n), err)
	}
	err = json.Unmarshal(out, &result)
	return result, err
}

func serveProbe(ctx context.Context, request string, out io.Writer) error {
	var r probeRequest
	if err := json.Unmarshal([]byte(request), &r); err != nil {
		return fmt.Errorf("%s: %w", probeVariable, err)
	}
	var probes []probe
	for _, w := range weighings() {
		probes = append(probes, w.belay, w.peer)
	}
	for _, g := range growths() {
		probes = append(probes, g.probe)
	}
	i := slices.IndexFunc(probes, func(p probe) bool { return p.name == r.Name })
	if i < 0 {
		return fmt.Errorf("%s: no probe is named %q", probeVariable, r.Name)
	}
	runtime.GC() // with the meter's, this empties the sync.Pools that starting up filled
	return json.NewEncoder(out).Encode(measure(ctx, probes[i].trial, r.N))
}
