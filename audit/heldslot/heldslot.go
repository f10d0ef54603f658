package heldslot

import (
	_ "embed"
	"strings"

	"github.com/belay/belay/audit/internal/job"
	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the rule heldslot.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *model.Flow) {
	for _, j := range job.All(f) {
		for _, n := range j.Flow().All(model.Call, model.Recv) {
			if what := wait(n); what != "" && n.Thread() == j.Thread {
				j.Flag(pass, inJob(n, j), "this "+what+" holds the job's slot, so other jobs queue behind an idle worker; move it into pool.Blocking")
			}
		}
	}
}

// inJob returns the step of the job's own function that leads to n, since a
// helper may have other callers, which hold no slot.
func inJob(n *model.Node, j job.Job) *model.Node {
	step := n
	for at := range n.Stack() {
		if at.Local() {
			step = at
		}
		if at.Frame == j.Frame {
			break
		}
	}
	return step
}

// wait names the kind of wait that n is, if it is one.
func wait(n *model.Node) string {
	in := func(prefix string) bool { return strings.HasPrefix(n.Name, prefix) }
	verb := func(prefix string) bool { return strings.HasPrefix(n.Verb(), prefix) }
	switch {
	case n.Calls("time.Sleep", "belay/cancel.Sleep"), n.Expires() && n.Cancel() == nil && (!n.IsCase() || n.Select().Name != "default"):
		return "sleep"
	case (in("net/http.Client.") || n.Name == "net/http."+n.Verb()) && n.Named("Do", "Get", "Head", "Post", "PostForm"),
		(in("net.") || in("crypto/tls.")) && (verb("Dial") || verb("Lookup") || verb("Accept") || verb("Read") || verb("Handshake")),
		in("database/sql.") && (verb("Query") || verb("Exec") || verb("Ping") || verb("Begin") || verb("Commit")),
		in(model.Belay+"stream.") && n.Context() != nil && (verb("Read") || n.Named("Peek", "Accept", "Flush", "Copy")),
		n.Calls("io.ReadAll", "io.ReadFull", "io.Copy") && remote(n):
		return "network wait"
	}
	return ""
}

// remote reports whether the call n is given a connection or a response's body.
func remote(n *model.Node) bool {
	for _, arg := range n.Args {
		for _, o := range arg.Origins() {
			if o.Name == "net/http.Response.Body" || o.Type.Name == "net.Conn" || o.Type.Name == "net.TCPConn" {
				return true
			}
		}
	}
	return false
}
