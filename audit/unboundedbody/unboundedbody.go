package unboundedbody

import (
	_ "embed"
	"go/ast"
	"go/types"
	"slices"

	"github.com/belay/belay/audit/internal/client"
	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the unboundedbody rule.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		for e := range r.All(sim.Call) {
			if body := unwrap(source(e)); body != nil && body.Field != nil && body.Field.Name() == "Body" && client.Sent(r, body) && !lengthIsBounded(r) && !hasLimiter(pass) {
				pass.Report(e.Pos(), "the request body is read whole with no limit, so one client can exhaust the server's memory; wrap it in http.MaxBytesReader")
			}
		}
	}
}

// source returns the reader that the call e reads into memory, or nil.
func source(e *sim.Event) *sim.Value {
	switch {
	case e.Calls("io.ReadAll", "io/ioutil.ReadAll", "encoding/json.Decoder.Decode", "encoding/xml.Decoder.Decode"):
		return e.Args[0]
	case e.Calls("bytes.Buffer.ReadFrom"), e.Calls("io.Copy") && slices.Contains([]string{"bytes.Buffer", "strings.Builder"}, contract.TypeName(e.Args[0].Type)):
		return e.Args[1]
	}
	return nil
}

// unwrap returns the reader that is under the wrappers of r that set no limit.
func unwrap(r *sim.Value) *sim.Value {
	for r != nil && r.Made.Calls("encoding/json.NewDecoder", "encoding/xml.NewDecoder", "bufio.NewReader", "compress/gzip.NewReader", "io.TeeReader", "io.NopCloser") {
		r = r.Made.Args[0]
	}
	return r
}

// lengthIsBounded reports whether the run has tested ContentLength against a
// limit, and also against -1, which it is for a body of unknown length.
func lengthIsBounded(r *sim.Run) bool {
	above, below := false, false
	for e := range r.All(sim.Branch) {
		x, y, _ := e.Args[0].Compares()
		if x != nil && y.Field != nil {
			x, y = y, x
		}
		if x != nil && x.Field != nil && x.Field.Name() == "ContentLength" {
			n, known := y.Int()
			above, below = above || !known || n > 0, below || known && n <= 0
		}
	}
	return above && below
}

// hasLimiter reports whether the package has middleware that limits bodies: a
// function that sets a limit and calls on to another handler.
func hasLimiter(pass *model.Pass) bool {
	for _, file := range pass.Files() {
		for _, decl := range file.Decls {
			var limits, delegates bool
			for n := range ast.Preorder(decl) {
				id, _ := n.(*ast.Ident)
				switch obj := pass.Info().Uses[id].(type) {
				case *types.Func:
					limits = limits || obj.Name() == "MaxBytesReader" || obj.Name() == "MaxBytesHandler"
					delegates = delegates || obj.Name() == "ServeHTTP" || obj.Name() == "MaxBytesHandler"
				case *types.Var:
					delegates = delegates || contract.IsFunc(obj.Type()) && obj.Kind() == types.ParamVar
				}
			}
			if limits && delegates {
				return true
			}
		}
	}
	return false
}
