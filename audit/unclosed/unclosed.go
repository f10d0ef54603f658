package unclosed

import (
	_ "embed"
	"strings"

	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/owner"
)

//go:embed doc.go
var doc string

// Analyzer is the rule unclosed.
var Analyzer = model.Rule(doc, check)

// A kind is a type that must be released.
type kind struct {
	releases []string
	message  string
}

var (
	scope    = kind{[]string{"Close", "Shutdown"}, "this scope is not always closed, so its tasks outlive their owner and their failures are lost; defer its Close, or use future.Run"}
	set      = kind{[]string{"Close"}, "this set is not always closed, so its tasks outlive their owner; defer its Close"}
	pool     = kind{[]string{"Close", "Shutdown"}, "this pool is not always closed, so its goroutines never end; defer its Close"}
	reader   = kind{[]string{"Close", "Detach"}, "this reader is not always closed, so a pending read stays behind and takes the next bytes; defer its Close"}
	writer   = kind{[]string{"Close", "Shutdown"}, "this writer is not always closed, so its goroutine can stay behind and unsent bytes go unnoticed; defer its Close, and end with Shutdown"}
	listener = kind{[]string{"Close"}, "this listener is not always closed, so a pending accept stays behind and strands a connection; defer its Close"}
	stream   = kind{[]string{"Close"}, "this stream is not always closed, so its goroutines stay behind and the values that it holds are lost; defer its Close"}
	permit   = kind{[]string{"Send", "Release"}, "this permit is not always used or released, so the queue loses room and never ends; defer its Release"}
)

var makers = map[string]kind{
	"future.NewScope":      scope,
	"future.NewSet":        set,
	"pool.New":             pool,
	"stream.NewReader":     reader,
	"stream.NewWriter":     writer,
	"stream.NewListener":   listener,
	"stream.New":           stream,
	"stream.FromSeq":       stream,
	"stream.Map":           stream,
	"stream.MapUnordered":  stream,
	"stream.Filter":        stream,
	"stream.Merge":         stream,
	"stream.Batch":         stream,
	"stream.Until":         stream,
	"stream.Queue.Reserve": permit,
}

func check(pass *model.Pass, f *model.Flow) {
	for _, n := range f.All(model.Call) {
		if n.Calls("belay/select.On") && n.Args[0].From("belay/stream.Queue.Permits") {
			checkHandler(pass, n)
		}
		name, ours := strings.CutPrefix(n.Name, model.Belay)
		k, ok := makers[name]
		if !ours || !ok || readsMemory(n) {
			continue
		}
		if (owner.Duty{From: n, Value: owner.Aliases(n.Results()[0]), Failure: n.Result(model.Error), Releases: k.releases}).Neglected(pass) {
			pass.Flag(n.Top(), k.message)
		}
	}
}

// checkHandler checks the permit that a select gives to a handler.
func checkHandler(pass *model.Pass, on *model.Node) {
	for _, handler := range on.Args[1].Bodies() {
		p := handler.Param(model.Closer)
		if p != nil && (owner.Duty{From: handler.Entry(), Value: owner.Aliases(p), Failure: handler.Param(model.Error), Releases: permit.releases}).Neglected(pass) {
			pass.Flag(on, permit.message)
		}
	}
}

func readsMemory(n *model.Node) bool {
	if !n.Calls("belay/stream.NewReader") || n.Args[0].Origin() == nil {
		return false
	}
	switch n.Args[0].Origin().Type.Name {
	case "strings.Reader", "bytes.Reader", "bytes.Buffer":
		return true
	}
	return false
}
