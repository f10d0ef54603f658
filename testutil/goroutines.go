package testutil

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// A goroutine is one entry in a dump from [runtime.Stack].
type goroutine struct {
	id     int
	bubble int    // 0 outside any
	state  string // "running", "chan receive (durable)"
	trace  string
}

// self returns the calling goroutine, without its trace.
func self() goroutine {
	var buf [128]byte
	header, _, _ := strings.Cut(string(buf[:runtime.Stack(buf[:], false)]), "\n")
	return parseGoroutine(header)
}

// allGoroutines stops the world, for a time that grows with their number. A run
// that passes must not need it.
func allGoroutines() []goroutine {
	buf := make([]byte, 16<<10+runtime.NumGoroutine()<<10)
	n := runtime.Stack(buf, true)
	for n == len(buf) {
		buf = make([]byte, 2*len(buf))
		n = runtime.Stack(buf, true)
	}
	var all []goroutine
	for entry := range strings.SplitSeq(string(buf[:n]), "\n\n") {
		all = append(all, parseGoroutine(entry))
	}
	slices.SortFunc(all, func(a, b goroutine) int { return cmp.Compare(a.id, b.id) })
	return all
}

// parseGoroutine reads an entry that begins like this:
//
//	goroutine 7 [chan receive (durable), 2 minutes, synctest bubble 1]:
func parseGoroutine(entry string) goroutine {
	header, trace, _ := strings.Cut(entry, "\n")
	_, status, _ := strings.Cut(header, "[")
	_, bubble, _ := strings.Cut(status, "synctest bubble ")
	if i := strings.IndexAny(status, ",]"); i >= 0 {
		status = status[:i]
	}
	status, _, _ = strings.Cut(status, " labels:")
	return goroutine{
		id:     leadingNumber(strings.TrimPrefix(header, "goroutine ")),
		bubble: leadingNumber(bubble),
		state:  status,
		trace:  trace,
	}
}

func leadingNumber(s string) int {
	n, _ := strconv.Atoi(s[:len(s)-len(strings.TrimLeft(s, "0123456789"))])
	return n
}

// durable tells whether only its own bubble can wake g.
func (g goroutine) durable() bool {
	return strings.HasSuffix(g.state, "(durable)") ||
		strings.HasSuffix(g.state, "(nil chan)") || strings.HasSuffix(g.state, "(no cases)")
}

// obstacle names what g waits for, if that keeps a bubble's clock from moving.
func (g goroutine) obstacle() string {
	switch {
	case g.durable():
		return ""
	case strings.Contains(g.state, "Mutex"):
		return "a mutex"
	case g.state == "IO wait", g.state == "syscall":
		return "real I/O"
	case strings.HasPrefix(g.state, "chan "), g.state == "select":
		return "a channel made outside the scenario"
	case strings.HasPrefix(g.state, "sync."):
		return "a WaitGroup from outside the scenario"
	}
	return ""
}

// stack returns g's calls, and the go statement that started it, if any.
func (g goroutine) stack() (calls stack, creator *frame) {
	function := ""
	for line := range strings.SplitSeq(g.trace, "\n") {
		place, ok := strings.CutPrefix(line, "\t")
		if !ok {
			function = line
			continue
		}
		colon := strings.LastIndexByte(place, ':')
		if colon < 0 {
			continue
		}
		file, number := place[:colon], leadingNumber(place[colon+1:])
		if name, ok := strings.CutPrefix(function, "created by "); ok {
			name, _, _ = strings.Cut(name, " in goroutine ")
			return calls, newFrame(name, file, number)
		}
		if i := strings.LastIndexByte(function, '('); i >= 0 {
			calls = append(calls, newFrame(function[:i], file, number))
		}
	}
	return calls, nil
}

// parent returns the ID of the goroutine that started g, or 0.
func (g goroutine) parent() int {
	_, id, _ := strings.Cut(g.trace, " in goroutine ")
	return leadingNumber(id)
}

// entry returns the name of the function that g was started with.
func (g goroutine) entry() string {
	calls, _ := g.stack()
	return calls.entry()
}

func (s stack) entry() string {
	for _, f := range slices.Backward(s) {
		if f.function != "runtime.goexit" {
			return f.function
		}
	}
	return ""
}

// describe prints goroutines, those that look alike only once. Its second result
// is the same for two sets that differ only in how many there are of each.
func (d directory) describe(goroutines []goroutine) (text, likeness string) {
	counts := map[string]int{}
	var kinds []string
	for _, g := range goroutines {
		calls, creator := g.stack()
		kind := "[" + strings.TrimSuffix(g.state, " (durable)") + "]:\n" + d.format(calls)
		if creator != nil && creator.owner == user {
			kind += "    started at " + d.position(creator) + "\n"
		}
		if counts[kind]++; counts[kind] == 1 {
			kinds = append(kinds, kind)
		}
	}
	const most = 10
	var b strings.Builder
	for _, kind := range kinds[:min(len(kinds), most)] {
		fmt.Fprintf(&b, "%s %s", plural(counts[kind], "goroutine"), kind)
	}
	if len(kinds) > most {
		fmt.Fprintf(&b, "and %s\n", plural(len(kinds)-most, "other stack"))
	}
	slices.Sort(kinds)
	return strings.TrimSuffix(b.String(), "\n"), strings.Join(kinds, "")
}

// format prints the user's frames, each below the name of the foreign function
// that it called. Of a stack with no such frame it prints every function.
func (d directory) format(s stack) string {
	s = slices.DeleteFunc(slices.Clone(s), (*frame).marks)
	_, first := s.throughUser()
	var b strings.Builder
	for i, f := range s {
		switch {
		case f.owner == user:
			fmt.Fprintf(&b, "    %s: %s\n", d.position(f), f.name())
		case f.in("runtime"):
		case first == nil, i+1 < len(s) && s[i+1] == first:
			fmt.Fprintf(&b, "    in %s\n", f.name())
		}
	}
	return b.String()
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
