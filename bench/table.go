package main

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
)

// A table prints a section's rows as they are added. It prints nothing if no row
// is added.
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
			runtime.GOMAXPROCS(0), fullOrSmoke(s, "", " This is a smoke run: its figures mean nothing."))
	}
	if !t.begun {
		t.begun = true
		fmt.Fprintf(s.out, "\n## %s\n\n%s\n\n| %s |\n|%s\n",
			t.title, t.method, strings.Join(t.columns, " | "), strings.Repeat("---|", len(t.columns)))
	}
	fmt.Fprintf(s.out, "| %s |\n", strings.Join(cells, " | "))
}

func formatRatio(ratio float64) string { return fmt.Sprintf("%.2f", ratio) }
func formatDuration(ns float64) string { return formatScaled(ns, 1000, "ns", "µs", "ms", "s") }
func formatSize(bytes float64) string  { return formatScaled(bytes, 1024, "B", "KiB", "MiB", "GiB") }

// formatScaled formats v with three digits, in the largest unit in which it is at
// least 1.
func formatScaled(v, step float64, units ...string) string {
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

// formatCount formats n with thousands separators.
func formatCount(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", formatCount(n/1000), n%1000)
}
