// Package client tells what a server's client controls.
package client

import (
	"slices"
	"strings"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/sim"
)

// Sent reports whether v is a request that a handler is serving, or a part of one.
func Sent(r *sim.Run, v *sim.Value) bool {
	root := v.Root()
	if root.Made.Calls("net/http.Request.WithContext", "net/http.Request.Clone") {
		return Sent(r, root.Made.Args[0])
	}
	if contract.TypeName(root.Type) == "belay/middleware/web.Context" {
		return v.Origin(func(o *sim.Value) bool { return contract.IsRequest(o.Type) }) != nil
	}
	return contract.IsRequest(root.Type) && slices.Contains(r.Root.Params, root) &&
		slices.ContainsFunc(r.Root.Params, func(p *sim.Value) bool { return contract.IsResponseWriter(p.Type) })
}

// Controls reports whether v is sent by a client, or parsed from what is.
func Controls(r *sim.Run, v *sim.Value) bool {
	seen := map[*sim.Value]bool{}
	var controls func(*sim.Value) bool
	controls = func(v *sim.Value) bool {
		if v == nil || seen[v] {
			return false
		}
		seen[v] = true
		return Sent(r, v) || controls(v.Owner) || (v.Made == nil || parses(v.Made)) && slices.ContainsFunc(v.From, controls)
	}
	return controls(v)
}

// parses reports whether the size of what e gives follows that of its input.
func parses(e *sim.Event) bool {
	if e.Calls("net/http.Request.Context", "strings.SplitN", "bytes.SplitN") {
		return false
	}
	return e.Target != nil && len(e.Results) == 0 || slices.ContainsFunc([]string{
		"net/http.Request.", "net/http.Header.", "net/http.MaxBytesReader", "net/url.", "mime/multipart.",
		"io.", "io/ioutil.", "bufio.", "bytes.", "strings.", "strconv.", "slices.", "maps.", "encoding/", "compress/",
	}, func(prefix string) bool { return strings.HasPrefix(e.Name, prefix) })
}
