package a

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/future"
	"github.com/belay/belay/middleware/web"
)

func refresh(string) error { return nil }

func fromQuery(w http.ResponseWriter, r *http.Request) {
	for _, id := range r.URL.Query()["id"] {
		go refresh(id) // want "goroutine starts for each element of the client's input"
	}
	for key := range r.Header {
		go refresh(key) // want "for each element"
	}
	for id := range strings.SplitSeq(r.FormValue("ids"), ",") {
		go refresh(id) // want "for each element"
	}
	n, _ := strconv.Atoi(r.PathValue("n"))
	for range n {
		go refresh("") // want "for each element"
	}
	for lines := bufio.NewScanner(r.Body); lines.Scan(); {
		go refresh(lines.Text()) // want "for each element"
	}
}

type order struct{ Items []string }

func decode[T any](r *http.Request) (T, error) {
	var v T
	err := json.NewDecoder(r.Body).Decode(&v)
	return v, err
}

func (o *order) fill() error {
	var g errgroup.Group
	for _, item := range o.Items {
		g.Go(func() error { return refresh(item) }) // want "for each element"
	}
	return g.Wait()
}

func throughHelpers(w http.ResponseWriter, r *http.Request) {
	if o, err := decode[order](r); err == nil && len(o.Items) > 0 {
		o.fill()
	}
}

func inARoute(ctx context.Context, c *web.Context) error {
	data, _ := io.ReadAll(c.Request.Body)
	var ids []string
	json.Unmarshal(data, &ids)
	return future.Run(ctx, func(ctx context.Context, s *future.Scope) error {
		for _, id := range ids {
			s.Go(func(context.Context) error { return refresh(id) }) // want "for each element"
		}
		return nil
	})
}

func combined(w http.ResponseWriter, r *http.Request) {
	var all, few []future.Func[struct{}]
	for _, id := range r.Form["id"] {
		fn := future.Void(func(context.Context) error { return refresh(id) })
		all = append(all, fn) // want "for each element"
		few = append(few, fn)
	}
	future.All(r.Context(), all...)
	future.Fanout[struct{}]{Limit: 8}.All(r.Context(), few...)
}

func roomTakenTooLate(w http.ResponseWriter, r *http.Request) {
	room := make(chan struct{}, 8)
	var wg sync.WaitGroup
	for _, id := range r.Form["id"] {
		wg.Go(func() { // want "for each element"
			room <- struct{}{}
			refresh(id)
			<-room
		})
	}
	wg.Wait()
}

func bounded(w http.ResponseWriter, r *http.Request) {
	var g errgroup.Group
	g.SetLimit(8)
	for _, id := range r.Form["id"] {
		g.Go(func() error { return refresh(id) })
	}
	room := make(chan struct{}, 8)
	for _, id := range r.Form["id"] {
		room <- struct{}{}
		go func() {
			refresh(id)
			<-room
		}()
	}
	for range min(len(r.Form["id"]), 8) {
		go refresh("")
	}
}

func refused(w http.ResponseWriter, r *http.Request) {
	ids := strings.Split(r.FormValue("ids"), ",")
	if len(ids) > 100 {
		return
	}
	for _, id := range ids {
		go refresh(id)
	}
}

type server struct{ shards []string }

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for _, shard := range s.shards {
		go refresh(shard + r.FormValue("q"))
	}
}

func decodedIntoAStruct(w http.ResponseWriter, r *http.Request) {
	var in struct{ IDs []string }
	json.NewDecoder(r.Body).Decode(&in)
	for _, id := range in.IDs {
		go println(id) // want "a goroutine starts for each"
	}
}

func leavesTheLoopEarly(w http.ResponseWriter, r *http.Request) {
	for i, id := range r.URL.Query()["id"] {
		if i >= 8 {
			break
		}
		go println(id)
	}
}
