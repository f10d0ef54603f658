// Package client tells what a server's client controls.
package client

import (
	"slices"
	"strings"

	"github.com/belay/belay/audit/internal/model"
)

// Sent reports whether v is a request that a handler is serving, or a part of one.
func Sent(v *model.Node) bool {
	return slices.ContainsFunc(v.Origins(), func(o *model.Node) bool {
		for ; o.Op == model.Field || o.Op == model.Content; o = o.Args[0] {
			if o.Name == model.Belay+"middleware/web.Context.Request" {
				return true
			}
		}
		if call := o.Maker(); call.Calls("net/http.Request.WithContext", "net/http.Request.Clone") {
			return call.Args[0].Origin() != nil && Sent(call.Args[0])
		}
		return o.Op == model.Param && o.Type.Is(model.Request) && o.Frame.Param(model.Response) != nil
	})
}

// Controls reports whether v is sent by a client, or parsed from what is.
func Controls(v *model.Node) bool { return make(search).controls(v) }

// A search holds the origins that it has tried.
type search map[*model.Node]bool

func (s search) controls(v *model.Node) bool {
	return Sent(v) || slices.ContainsFunc(v.Origins(), func(o *model.Node) bool {
		if o = o.Base(); s[o] {
			return false
		}
		s[o] = true
		if o.Op == model.Alloc {
			return o.Flow().Any(func(n *model.Node) bool {
				return n.Named("Decode", "Unmarshal") && len(n.Args) == 2 && fills(n.Args[1], o) && s.controls(n.Args[0])
			}, model.Call)
		}
		call := o.Maker()
		return parses(call) && slices.ContainsFunc(call.Args, s.controls)
	})
}

// fills reports whether pointer leads into the variable.
func fills(pointer, variable *model.Node) bool {
	return slices.ContainsFunc(pointer.Origins(), func(o *model.Node) bool { return o.Base() == variable })
}

// parses reports whether the size of n's result follows that of its input.
func parses(n *model.Node) bool {
	if n.Op != model.Call || n.Calls("net/http.Request.Context", "strings.SplitN", "bytes.SplitN") {
		return false
	}
	return slices.ContainsFunc([]string{
		"builtin.len", "net/http.Request.", "net/http.Header.", "net/http.MaxBytesReader", "net/url.", "mime/multipart.",
		"io.", "io/ioutil.", "bufio.", "bytes.", "strings.", "strconv.", "slices.", "maps.", "encoding/", "compress/",
	}, func(prefix string) bool { return strings.HasPrefix(n.Name, prefix) })
}
