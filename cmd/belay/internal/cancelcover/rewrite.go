package cancelcover

// A rewrite only inserts text:
//
//	x.Done()    becomes  (_belayMarkedN{x, _belayKeyN{"site"}}).Done()
//	f(x, y)     becomes  f(_belayMarkN(x, _belayKeyN{"site"}), y)
//
// So x is evaluated once and in its place, and go statements, defer statements
// and method values keep their meaning. Each file declares its own helpers, told
// apart by N, so it compiles whichever of its neighbors a build leaves out. They
// hold no variable, which would change the order of initialization.
//
// Line directives give everything its old file, line and column, for vet's sake.

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"go/token"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// helpers goes at the end of a rewritten file. Whatever Value does on a nil or
// half-made context, the user's own call must be the one to find that out.
const helpers = `

type _belayKeyN = struct{ BelaySite string }

type _belayMarkedN struct {
	c interface {
		Done() <-chan struct{}
		Err() error
		Value(interface{}) interface{}
	}
	key interface{}
}

func (m _belayMarkedN) Done() <-chan struct{} { m.mark(); return m.c.Done() }
func (m _belayMarkedN) Err() error            { m.mark(); return m.c.Err() }

func (m _belayMarkedN) mark() {
	defer func() { _ = recover() }()
	m.c.Value(m.key)
}

func _belayMarkNSIGNATURE {
	defer func() { _ = recover() }()
	same = c
	c.Value(key)
	return
}
`

const (
	genericSignature = `[C interface{ Value(interface{}) interface{} }](c C, key interface{}) (same C)`
	plainSignature   = `(c _belayContext.Context, key interface{}) (same _belayContext.Context)`
)

type insertion struct {
	at   token.Pos
	text string
}

// mark returns the name by which the explorer records s. It does not depend on
// which packages are tested, so the build cache stays useful.
func (prog *program) mark(f *file, s *site) string {
	at := prog.fset.PositionFor(s.pos, false)
	return fmt.Sprintf("%s/%s:%d:%d", f.pkg, filepath.Base(f.path), at.Line, at.Column)
}

// rewrite returns f with its sites marked, or nil if it needs no change.
func (prog *program) rewrite(f *file) []byte {
	sum := sha256.Sum256([]byte(filepath.Base(f.path)))
	n := fmt.Sprintf("%x", sum[:4])
	var insertions []insertion
	for _, s := range f.sites {
		key := ", _belayKey" + n + "{" + strconv.Quote(prog.mark(f, s)) + "}"
		if s.receiver != nil {
			open := "(_belayMarked" + n + "{"
			if s.address {
				open += "&"
			}
			insertions = append(insertions, insertion{s.receiver.Pos(), open}, insertion{s.receiver.End(), key + "})"})
		}
		for _, arg := range s.args {
			if f.generics || arg.plain {
				insertions = append(insertions, insertion{arg.Pos(), "_belayMark" + n + "("}, insertion{arg.End(), key + ")"})
			}
		}
	}
	if len(insertions) == 0 || f.embedded {
		return nil
	}
	signature := genericSignature
	if !f.generics {
		signature = plainSignature
		insertions = append(insertions, insertion{f.syntax.Name.End(), `; import _belayContext "context"`})
	}

	// Sites were found from the outside in, which is how two that start together nest.
	slices.SortStableFunc(insertions, func(a, b insertion) int { return cmp.Compare(a.at, b.at) })
	var out bytes.Buffer
	fmt.Fprintf(&out, "//line %s:1:1\n", f.path)
	copied := len(f.source) - len(bytes.TrimPrefix(f.source, []byte("\uFEFF"))) // a byte order mark must come first or not at all
	for _, in := range insertions {
		offset := prog.fset.File(in.at).Offset(in.at)
		out.Write(f.source[copied:offset])
		out.WriteString(in.text)
		if at := prog.fset.Position(in.at); at.Column > 0 {
			fmt.Fprintf(&out, "/*line :%d:%d*/", at.Line, at.Column)
		}
		copied = offset
	}
	out.Write(f.source[copied:])
	out.WriteString(strings.NewReplacer("SIGNATURE", signature, "N", n).Replace(helpers))
	return out.Bytes()
}
