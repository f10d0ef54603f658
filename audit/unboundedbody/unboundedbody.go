package unboundedbody

import (
	_ "embed"
	"go/ast"
	"go/types"
	"slices"

	"github.com/belay/belay/audit/internal/client"
	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the rule unboundedbody.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *model.Flow) {
	for _, n := range f.All(model.Call) {
		if src := source(n); src != nil && unlimited(src, 4) && !checksLength(f) && !hasLimiter(pass) {
			pass.Flag(n, "the request body is read whole with no limit, so one client can exhaust the server's memory; wrap it in http.MaxBytesReader")
		}
	}
}

// source returns the reader that the call n reads into memory, or nil.
func source(n *model.Node) *model.Node {
	switch {
	case n.Calls("io.ReadAll", "io/ioutil.ReadAll", "encoding/json.Decoder.Decode", "encoding/xml.Decoder.Decode"):
		return n.Args[0]
	case n.Calls("bytes.Buffer.ReadFrom"):
		return n.Args[1]
	case n.Calls("io.Copy") && n.Args[0].Op == model.Copy:
		if dst := n.Args[0].Args[0].Type.Name; dst == "bytes.Buffer" || dst == "strings.Builder" {
			return n.Args[1]
		}
	}
	return nil
}

// unlimited reports whether r is certain to be a request's body, under at most
// depth wrappers that set no limit.
func unlimited(r *model.Node, depth int) bool {
	origins := r.Origins()
	return len(origins) > 0 && !slices.ContainsFunc(origins, func(o *model.Node) bool {
		if call := o.Maker(); depth > 0 && call.Calls("encoding/json.NewDecoder", "encoding/xml.NewDecoder",
			"bufio.NewReader", "compress/gzip.NewReader", "io.TeeReader", "io.NopCloser") {
			return !unlimited(call.Args[0], depth-1)
		}
		return o.Op != model.Content || o.Name != "net/http.Request.Body" || !client.Sent(o)
	})
}

func checksLength(f *model.Flow) bool {
	return f.Any(func(n *model.Node) bool {
		return n.Name != "==" && n.Name != "!=" && !n.Args[1].IsZero() && slices.ContainsFunc(n.Args, func(v *model.Node) bool {
			return v.Origin() != nil && v.Origin().Name == "net/http.Request.ContentLength"
		})
	}, model.Binary)
}

// hasLimiter reports whether the package has middleware that limits bodies: a
// function that sets a limit and calls on to another handler.
func hasLimiter(pass *model.Pass) bool {
	for _, file := range pass.Files {
		for _, decl := range file.Decls {
			var limits, delegates bool
			for n := range ast.Preorder(decl) {
				id, _ := n.(*ast.Ident)
				switch obj := pass.TypesInfo.Uses[id].(type) {
				case *types.Func:
					limits = limits || obj.Name() == "MaxBytesReader" || obj.Name() == "MaxBytesHandler"
					delegates = delegates || obj.Name() == "ServeHTTP" || obj.Name() == "MaxBytesHandler"
				case *types.Var:
					_, callable := obj.Type().Underlying().(*types.Signature)
					delegates = delegates || callable && obj.Kind() == types.ParamVar
				}
			}
			if limits && delegates {
				return true
			}
		}
	}
	return false
}
