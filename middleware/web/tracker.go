package web

import (
	"bytes"
	"io"
	"net/http"
)

// A headerTracker removes the headers of a Body when a layer replaces that Body.
//
// It has to tell those from headers that an outer layer set in advance, for
// whatever Body there will be. A compressing layer, for one, may set
// Content-Encoding before it calls next and replace the Body afterwards. So the
// tracker records which layer set each header.
type headerTracker struct {
	depth   int  // of the running layer
	updates int  // how many there have been
	paused  bool // standard handlers own the header, possibly on another goroutine

	// The state at the last update.
	body    any
	status  int
	failed  bool
	origins map[string]headerOrigin
}

// A headerOrigin says how a body header got its values.
type headerOrigin struct {
	values   []string
	depth    int  // of the layer that set it
	withBody bool // that layer set the Body at the same time
}

// update accounts for what the running layer has done since the last update. It is
// called when that layer calls next, and when it finishes with err.
func (t *headerTracker) update(c *Context, err error) {
	if t.paused {
		return
	}
	t.updates++
	if h := c.out.header; !c.Sent() {
		for name, values := range h {
			limit := invalidatedBy(name)
			if limit == unchanged {
				continue
			}
			if name == "Content-Range" && t.status == http.StatusPartialContent && c.Status != t.status {
				limit = newLength // whatever its bytes, a new Body is not that part
			}
			origin, known := t.origins[name]
			switch {
			case !known || !sameSlice(origin.values, values):
				if t.origins == nil {
					t.origins = make(map[string]headerOrigin)
				}
				t.origins[name] = headerOrigin{values, t.depth, !sameValue(t.body, c.Body)}
			case (origin.withBody || origin.depth > t.depth) && t.change(c, err) >= limit:
				c.out.outer.remove(h, name)
			}
		}
	}
	t.body, t.status, t.failed = c.Body, c.Status, err != nil
}

// change returns how c.Body differs from the Body at the last update.
func (t *headerTracker) change(c *Context, err error) bodyChange {
	newStatus := c.Status != t.status
	switch {
	case c.Status == http.StatusNotModified: // its headers describe the body that the client has
		return unchanged
	case t.failed && err == nil && c.Body == nil:
		return otherContent
	case sameValue(t.body, c.Body):
		return unchanged
	case t.failed:
		return otherContent
	case t.body == nil, c.Body == nil && !newStatus && c.root.Method == http.MethodHead:
		return unchanged
	case c.Body == nil, newStatus && c.Status >= http.StatusMultipleChoices:
		return otherContent
	case c.Status == http.StatusPartialContent, mayHaveSameBytes(t.body, c.Body):
		return newLength
	}
	return newBytes
}

// mayHaveSameBytes reports whether two different Body values could be sent as the
// same bytes. A new reader may wrap the old value, and an old reader may have been
// read into a string or a []byte.
func mayHaveSameBytes(before, after any) bool {
	if _, ok := after.(io.Reader); ok {
		return true
	}
	newData, ok := asBytes(after)
	if _, wasReader := before.(io.Reader); wasReader || !ok {
		return ok
	}
	oldData, ok := asBytes(before)
	return ok && bytes.Equal(oldData, newData)
}

func asBytes(body any) (data []byte, ok bool) {
	if text, ok := body.(string); ok {
		return []byte(text), true
	}
	data, ok = body.([]byte)
	return data, ok
}
