package model

import (
	"slices"
	"strings"
)

// Calls reports whether n calls one of the functions, each given as "path.Func"
// or "path.Type.Method". Leading elements of the path may be left out.
func (n *Node) Calls(names ...string) bool {
	if n.Op != Call && n.Op != Go {
		return false
	}
	return slices.ContainsFunc(names, func(name string) bool {
		rest, ok := strings.CutSuffix(n.Name, name)
		return ok && (rest == "" || rest[len(rest)-1] == '/')
	})
}

// Named reports whether n calls a function or method with one of the bare names.
func (n *Node) Named(verbs ...string) bool {
	return (n.Op == Call || n.Op == Go) && slices.Contains(verbs, n.Verb())
}

// Says reports whether one of the lower-case words is in n's bare name.
func (n *Node) Says(words ...string) bool { return Says(n.Verb(), words...) }

// Says reports whether one of the lower-case words is in the identifier.
func Says(identifier string, words ...string) bool {
	lower := func(i int) bool { return i < len(identifier) && 'a' <= identifier[i] && identifier[i] <= 'z' }
	upper := func(i int) bool { return i < len(identifier) && 'A' <= identifier[i] && identifier[i] <= 'Z' }
	for start, end := 0, 0; start < len(identifier); start = end {
		// A word is a letter and those in lower case after it, or a run of capitals.
		for end++; (lower(start) || upper(start)) && (lower(end) || upper(end) && upper(end-1) && !lower(end+1)); {
			end++
		}
		for _, word := range words {
			if len(word) == end-start && strings.EqualFold(word, identifier[start:end]) {
				return true
			}
		}
	}
	return false
}

// Opaque reports whether n calls a function, not a builtin, whose body is unseen.
func (n *Node) Opaque() bool {
	return (n.Op == Call || n.Op == Go) && n.Body == nil && !strings.HasPrefix(n.Name, "builtin.")
}

// Logs reports whether n is a call that only logs, traces, counts or formats.
func (n *Node) Logs() bool {
	if n.Op != Call {
		return false
	}
	owner := strings.TrimSuffix(n.Name, n.Verb())
	for _, prefix := range []string{"log.", "log/slog.", "errors.", "runtime/trace.", "runtime/pprof.", "go.opentelemetry.io/otel/trace.",
		"go.opentelemetry.io/otel/metric.", "go.uber.org/zap.", "github.com/prometheus/client_golang/prometheus."} {
		if strings.HasPrefix(owner, prefix) {
			return true
		}
	}
	if owner == "fmt." {
		return !strings.HasPrefix(n.Verb(), "F") && !strings.HasPrefix(n.Verb(), "Scan")
	}
	return !n.Type.Is(Fails) && (Says(owner[strings.LastIndexByte(owner, '/')+1:], "log", "logger", "tracer", "span", "metrics", "meter") ||
		n.Says("log", "logf", "logger", "debug", "debugf", "infof", "warn", "warnf", "warning", "warningf", "errorf", "printf", "trace", "tracef", "span", "observe"))
}

// Cleans reports whether n is a call whose name, or the statement or method
// that it is given, says that it undoes or winds up something.
func (n *Node) Cleans() bool {
	return Cleanup(n.Verb()) || slices.ContainsFunc(n.Args, func(arg *Node) bool {
		if arg.Op != Const {
			return false
		}
		return Says(arg.Name, "delete", "rollback", "unlock", "drop", "release")
	})
}

// Cleanup reports whether the name is that of an undoing or winding up.
func Cleanup(name string) bool {
	return Says(name, "unlock", "rollback", "roll", "delete", "del", "remove", "flush", "shutdown", "close", "release", "cleanup", "clean",
		"abort", "stop", "revoke", "deregister", "unregister", "unsubscribe", "disconnect", "terminate", "destroy", "teardown", "tear",
		"undo", "revert", "restore", "refund", "compensate", "cancel", "drop", "drain", "resign", "unmount", "detach", "discard",
		"nack", "requeue", "free", "kill", "purge", "logout", "unreserve", "failed", "finalize", "dispose", "deprovision", "unpin")
}

// method returns the body that an interface call reaches, if the receiver has a
// known concrete type or there is only one that it can have.
func (p *Package) method(call *Node) *Func {
	if recv := call.Args[0].Origin(); recv != nil && !recv.Type.Is(Abstract) {
		return p.funcs[recv.Type.Name+"."+call.Verb()]
	}
	return p.funcs[p.sole[call.Args[0].Type.Name]+"."+call.Verb()]
}

// Unseen reports whether n calls a function of this package that the bounds
// kept from being inlined, and so may do anything with its arguments.
func (n *Node) Unseen() bool {
	return n.Opaque() && n.Callee == 0 && !n.Logs() && n.Flow().pkg.funcs[n.Name] != nil
}

// Reads returns the stream that the call n consumes input from, if any, and
// the arguments that it fills.
func (n *Node) Reads() (stream *Node, into []*Node) {
	verb := n.Verb()
	switch {
	case !n.Opaque() || n.Context() != nil:
	case n.Calls("fmt.Scan", "fmt.Scanln", "fmt.Scanf"):
		stdin := n.Flow().intern(Global, nil, "os.Stdin", Type{})
		return n.Flow().intern(Content, stdin, stdin.Name, Type{Traits: Reader}), n.Args[len(n.Args)-1:]
	case len(n.Args) == 0:
	case n.Calls("io.Copy", "io.CopyN", "io.CopyBuffer"):
		return n.Args[1], nil
	case n.Calls("bytes.Buffer.ReadFrom"),
		n.Method && verb == "Decode" && len(n.Args) > 1 && n.Args[1].Type.Is(Reader): // a value that decodes itself
		return n.Args[1], n.Args[:1]
	case n.Args[0].Type.Is(Reader) && verb != "ReadAt" && (n.Says("read", "recv", "receive", "decode", "scan") || strings.HasPrefix(verb, "Fscan")):
		for _, arg := range n.Args[1:] {
			if arg.Type.Is(Nilable) && !arg.Type.Is(Function) && arg.Type.Name != "encoding/binary.ByteOrder" {
				into = append(into, arg)
			}
		}
		return n.Args[0], into
	}
	return nil, nil
}

// Ends reports whether step cancels the context that the stream n was opened under.
func (n *Node) Ends(step *Node) bool {
	return slices.ContainsFunc(n.Contents(), func(o *Node) bool {
		return o.Maker().Work().Derives(step.Cancels()) || o.Maker().Work().Derives(step.Watches())
	})
}
