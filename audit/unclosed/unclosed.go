package unclosed

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/owner"
	"github.com/belay/belay/audit/internal/sim"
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
	stream   = kind{[]string{"Close", "Abandon"}, "this stream is not always closed, so its goroutines stay behind and the values that it holds are lost; defer its Close"}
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
	"stream.FromBlocking":  stream,
	"stream.FromSeq":       stream,
	"stream.Map":           stream,
	"stream.MapUnordered":  stream,
	"stream.Filter":        stream,
	"stream.Merge":         stream,
	"stream.Batch":         stream,
	"stream.Until":         stream,
	"stream.Queue.Reserve": permit,
}

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		for e := range r.All(sim.Call, sim.Enter) {
			k, ok := makers[strings.TrimPrefix(e.Name, "belay/")]
			var v *sim.Value
			switch {
			case ok && strings.HasPrefix(e.Name, "belay/") && e.Kind == sim.Call && !readsMemory(e):
				v = e.Succeeded()
			case e.Kind == sim.Enter && e.Parent.Calls("belay/select.On") && e.Parent.Args[0].Made.Calls("belay/stream.Queue.Permits") && !e.Args[1].NonZero():
				k, v, e = permit, e.Args[0], e.Parent // the permit that a select gives to a handler
			}
			if v != nil {
				owner.Resource{Made: e, Value: v, Released: owner.Methods(v, k.releases...)}.Report(pass, f, r, k.message)
			}
		}
	}
}

func readsMemory(e *sim.Event) bool {
	return e.Calls("belay/stream.NewReader") && slices.Contains([]string{"strings.Reader", "bytes.Reader", "bytes.Buffer"}, contract.TypeName(e.Args[0].Type))
}
