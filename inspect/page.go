package inspect

import (
	"crypto/sha256"
	_ "embed" // for the page's files
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"reflect"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/tasktext"
)

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageCSS string
	//go:embed page/page.js
	pageJS string
)

// The limits that keep the page quick when few tasks are alike.
const (
	maxRows     = 300 // in a section
	maxSiblings = 100
)

// A page writes reports as HTML. It is made by Handler and not at initialization,
// so that a program which has no use for it does not link the template packages.
type page struct {
	template *template.Template
	policy   string // a Content-Security-Policy that allows only the page's own style and script
}

func newPage() *page {
	// A browser turns CRLF into LF before it hashes, and a checkout may have either.
	css, js := strings.ReplaceAll(pageCSS, "\r\n", "\n"), strings.ReplaceAll(pageJS, "\r\n", "\n")
	funcs := template.FuncMap{
		"css":       func() template.CSS { return template.CSS(css) },
		"script":    func() template.JS { return template.JS(js) },
		"section":   newSection,
		"printable": tasktext.Printable,
		"duration":  tasktext.Duration,
		"trimStack": trimStack,
		"number":    withCommas,
	}
	return &page{
		template: template.Must(template.New("page").Funcs(funcs).Parse(pageHTML)),
		policy: fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; connect-src 'self'; img-src data:; "+
			"form-action 'self'; base-uri 'none'; frame-ancestors 'self'", hashSource(css), hashSource(js)),
	}
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func (p *page) write(w io.Writer, r report) error { return p.template.Execute(w, r) }

// A section is the part of a list of rows that fits on the page.
type section struct {
	Rows    []row
	Omitted int // the number of tasks in the other rows
}

// newSection limits the siblings as well as the total, so that one task with very
// many children does not push all that follow it off the page.
func newSection(rows []row) (s section) {
	var siblings []int // for each depth, how many rows have had the current parent
	skipBelow := -1    // if not negative, the depth of an omitted row whose children follow
	for _, r := range rows {
		if skipBelow < 0 || r.Depth <= skipBelow {
			skipBelow = -1
			if r.Depth == len(siblings) {
				siblings = append(siblings, 0)
			}
			siblings = siblings[:r.Depth+1]
			siblings[r.Depth]++
			if siblings[r.Depth] <= maxSiblings && len(s.Rows) < maxRows {
				s.Rows = append(s.Rows, r)
				continue
			}
			skipBelow = r.Depth
		}
		s.Omitted += r.Count
	}
	return s
}

// registryCall begins the line of a call to package registry in a stack.
var registryCall = reflect.TypeFor[registry.Task]().PkgPath() + "."

// trimStack removes the calls that only list a task, which are in every stack and
// would crowd out the others.
func trimStack(stack string) string {
	var b strings.Builder
	skipping := false
	for line := range strings.Lines(stack) {
		if line[0] != '\t' { // an indented line is the position of the call above it
			skipping = strings.HasPrefix(line, registryCall)
		}
		if !skipping {
			b.WriteString(line)
		}
	}
	return b.String()
}

func withCommas(n int) string {
	s := strconv.Itoa(n)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}
