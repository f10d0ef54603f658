// Package httpagent is the part of package agent that needs net/http.
package httpagent

import (
	"context"
	"net/http"

	"github.com/belay/belay/cmd/belay/internal/inject/agent"
)

// Handler returns a handler that gives each request a context of its own, so
// that the agent can cancel it as the server does when a client goes away.
func Handler(name string, h http.Handler) http.Handler {
	if h == nil {
		h = http.DefaultServeMux
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		agent.Serve(name, r.Context(), func(ctx context.Context) { h.ServeHTTP(w, r.WithContext(ctx)) })
	})
}
