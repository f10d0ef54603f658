package web

import (
	"iter"
	"maps"
	"net/http"
	"strconv"
	"strings"
)

// A bodyChange says how much a new body differs from the one that it replaces.
type bodyChange int

const (
	unchanged    bodyChange = iota
	newLength               // the bytes may be the same, but their number is unknown
	newBytes                // the same content in another form
	otherContent            // an unrelated body, or none
)

// bodyHeaders holds the headers that describe a body, each with the smallest
// change that makes it wrong.
var bodyHeaders = map[string]bodyChange{
	"Content-Length": newLength,

	"Content-Digest":   newBytes,
	"Content-Encoding": newBytes,
	"Content-Md5":      newBytes,
	"Content-Range":    newBytes,
	"Digest":           newBytes,
	"Etag":             newBytes,
	"Last-Modified":    newBytes,
	"Repr-Digest":      newBytes,

	"Cache-Control":       otherContent,
	"Cdn-Cache-Control":   otherContent,
	"Content-Disposition": otherContent,
	"Content-Language":    otherContent,
	"Content-Location":    otherContent,
	"Content-Type":        otherContent,
	"Expires":             otherContent,
	"Surrogate-Control":   otherContent,
	"Trailer":             otherContent,
	"Transfer-Encoding":   otherContent,
}

// invalidatedBy returns the smallest change of body that makes the named header
// wrong. It returns unchanged for a header that does not describe the body.
func invalidatedBy(name string) bodyChange {
	if name, ok := strings.CutPrefix(name, http.TrailerPrefix); ok {
		if change := invalidatedBy(name); change != unchanged {
			return change
		}
		return otherContent
	}
	return bodyHeaders[http.CanonicalHeaderKey(name)]
}

// outerHeaders are the body headers that came with a ResponseWriter and that hold
// for any body written to it.
type outerHeaders struct {
	encoding []string // Content-Encoding, set by a compressor
	trailer  []string // Trailer, declared by middleware that sets the values later
}

// outerHeadersOf returns the outerHeaders of w, before anything is written to it.
func outerHeadersOf(w http.ResponseWriter) outerHeaders {
	h := w.Header()
	outer := outerHeaders{encoding: h["Content-Encoding"], trailer: h["Trailer"]}
	if own, ok := w.(*writer); ok {
		outer.encoding = own.outer.encoding // whoever set another did not add a compressor
	}
	return outer
}

// removeAll removes from h every header that describes a body.
func (o outerHeaders) removeAll(h http.Header) {
	for name := range h {
		if invalidatedBy(name) != unchanged {
			o.remove(h, name)
		}
	}
	if o.encoding != nil {
		h["Content-Encoding"] = o.encoding // even if a layer has deleted it
	}
}

// remove deletes a body header from h, except for any part of it that holds for
// every body.
func (o outerHeaders) remove(h http.Header, name string) {
	var keep []string
	switch http.CanonicalHeaderKey(name) {
	case "Content-Encoding":
		keep = o.encoding
	case "Trailer":
		for trailer := range declaredTrailers(h) {
			delete(h, trailer)
		}
		keep = o.trailer
	case "Cache-Control", "Cdn-Cache-Control", "Surrogate-Control":
		// Without their restrictions, a cache could store the new body.
		switch directives := strings.ToLower(strings.Join(h[name], ",")); {
		case strings.Contains(directives, "no-store"), strings.Contains(directives, "no-cache"):
			keep = h[name]
		case strings.Contains(directives, "private"):
			keep = []string{"private"}
		}
	}
	if keep == nil {
		delete(h, name)
	} else {
		h[name] = keep
	}
}

// declaredTrailers yields the canonical names that h's Trailer header lists.
func declaredTrailers(h http.Header) iter.Seq[string] {
	return func(yield func(string) bool) {
		for name := range strings.SplitSeq(strings.Join(h["Trailer"], ","), ",") {
			if name = strings.TrimSpace(name); name != "" && !yield(http.CanonicalHeaderKey(name)) {
				return
			}
		}
	}
}

// copyTrailers copies the trailers of src to dst. It leaves dst's other headers
// alone, since outer middleware may have changed them and not sent them yet.
func copyTrailers(dst, src http.Header) {
	for name := range declaredTrailers(src) {
		if values, ok := src[name]; ok {
			dst[name] = values
		}
	}
	for name, values := range src {
		if strings.HasPrefix(name, http.TrailerPrefix) {
			dst[name] = values
		}
	}
}

// replaceHeader makes dst hold exactly the entries of src.
func replaceHeader(dst, src http.Header) {
	clear(dst)
	maps.Copy(dst, src)
}

// setType sets Content-Type unless it is already set. It also forbids browsers to
// guess another type, so that text from a user cannot turn into a page.
func setType(h http.Header, contentType string) {
	if _, ok := h["Content-Type"]; !ok {
		h.Set("Content-Type", contentType)
		h.Set("X-Content-Type-Options", "nosniff")
	}
}

// setLength sets Content-Length. It deletes it instead if the body must be
// chunked, or if outer middleware may be compressing it.
func setLength(h http.Header, length int) {
	if _, encoded := h["Content-Encoding"]; encoded || needsChunks(h) {
		h.Del("Content-Length")
	} else {
		h.Set("Content-Length", strconv.Itoa(length))
	}
}

// needsChunks reports whether h asks for a transfer coding, or has trailers,
// which HTTP/1 can send only after a chunked body.
func needsChunks(h http.Header) bool {
	for name, values := range h {
		switch {
		case name == "Trailer", strings.HasPrefix(name, http.TrailerPrefix):
			return true
		case name == "Transfer-Encoding" && len(values) > 0 && values[0] != "identity":
			return true
		}
	}
	return false
}

// sameSlice reports whether a and b share their elements. Header.Set makes a new
// slice, so this detects a header that was set again, even to the same text.
func sameSlice(a, b []string) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }
