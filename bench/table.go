package main

import (
	"fmt"
	"math"
	"runtime"
	"strconv"
	"strings"
)

// A table prints a section's rows as they come, and nothing if none does.
type table struct {
	session *session
	title   string
	method  string
	columns []string
	begun   bool
}

func (s *session) table(title, method string, columns ...string) *table {
	return &table{session: s, title: title, method: method, columns: columns}
}

func (t *table) add(cells ...string) {
	s := t.session
	if !s.printed {
		s.printed = true
		fmt.Fprintf(s.out, "%s on %s/%s, GOMAXPROCS %d.%s\n", runtime.Version(), runtime.GOOS, runtime.GOARCH,
			runtime.GOMAXPROCS(0), pick(s, "", " This is a smoke run: its figures mean nothing."))
	}
	if !t.begun {
		t.begun = true
		fmt.Fprintf(s.out, "\n## %s\n\n%s\n\n| %s |\n|%s\n",
			t.title, t.method, strings.Join(t.columns, " | "), strings.Repeat("---|", len(t.columns)))
	}
	fmt.Fprintf(s.out, "| %s |\n", strings.Join(cells, " | "))
}

func verdict(met bool) string {
	if met {
		return "yes"
	}
	return "**no**"
}

// judge returns the cells for a ratio, its target, and whether that is met. A
// target of 0 is none.
func judge(ratio, target float64) (ratioCell, targetCell, metCell string) {
	ratioCell = fmt.Sprintf("%.2f", ratio)
	if target == 0 {
		return ratioCell, "", ""
	}
	return ratioCell, fmt.Sprintf("%.2f", target), verdict(meets(ratio, target))
}

// meets judges a ratio as it is printed.
func meets(ratio, target float64) bool { return math.Round(ratio*100) <= math.Round(target*100) }

func duration(ns float64) string { return scaled(ns, 1000, "ns", "µs", "ms", "s") }
func size(bytes float64) string  { return scaled(bytes, 1024, "B", "KiB", "MiB", "GiB") }

// scaled gives three digits of v, in the largest unit that it reaches.
func scaled(v, step float64, units ...string) string {
	for len(units) > 1 && v >= step-0.5 {
		v, units = v/step, units[1:]
	}
	decimals := 0
	if v < 9.995 {
		decimals = 2
	} else if v < 99.95 {
		decimals = 1
	}
	return fmt.Sprintf("%.*f %s", decimals, v, units[0])
}

// count writes n with thousands separators.
func count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}
