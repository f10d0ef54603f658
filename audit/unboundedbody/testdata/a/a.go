package a

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/belay/belay/middleware/web"
)

func whole(w http.ResponseWriter, r *http.Request) {
	io.ReadAll(r.Body) // want "request body is read whole with no limit"
	var buf bytes.Buffer
	buf.ReadFrom(r.Body)  // want "no limit"
	io.Copy(&buf, r.Body) // want "no limit"
	if z, err := gzip.NewReader(r.Body); err == nil {
		io.ReadAll(z) // want "no limit"
	}
}

func decode[T any](r *http.Request) (v T, err error) {
	err = json.NewDecoder(r.Body).Decode(&v) // want "no limit"
	return v, err
}

type upload struct{ src io.Reader }

func (u upload) slurp() {
	io.ReadAll(u.src) // want "no limit"
}

func throughHelpers() http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		decode[[]int](r)
		upload{r.Body}.slurp()
	}
}

func inARoute(ctx context.Context, c *web.Context) error {
	_, err := io.ReadAll(c.Request.Body) // want "no limit"
	return err
}

func limited(w http.ResponseWriter, r *http.Request) {
	io.ReadAll(io.LimitReader(r.Body, 100))
	io.ReadAll(http.MaxBytesReader(w, r.Body, 100))
	io.Copy(io.Discard, r.Body)
	io.Copy(w, r.Body)
}

func limit(w http.ResponseWriter, r *http.Request) { r.Body = http.MaxBytesReader(w, r.Body, 100) }

func limitedByHelper(w http.ResponseWriter, r *http.Request) {
	limit(w, r)
	io.ReadAll(r.Body)
}

func lengthChecked(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength < 0 || r.ContentLength > 100 {
		return
	}
	io.ReadAll(r.Body)
}

func outgoing(req *http.Request, resp *http.Response) {
	io.ReadAll(req.Body)
	io.ReadAll(resp.Body)
}

// ContentLength is -1 for a chunked body.
func onlyKnownLengthsChecked(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength > 100 {
		return
	}
	io.ReadAll(r.Body) // want "no limit"
}
