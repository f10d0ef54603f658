// Package unboundedbody reports a request body that is read whole with no limit.
//
// The client chooses how long a body is, and net/http sets no bound. One request
// can then take all the server's memory. A decoder is no bound either: it holds a
// whole value in memory.
//
// Wrong:
//
//	data, err := io.ReadAll(r.Body)
//
// Right:
//
//	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
//
// Not reported: a body that is streamed or limited first, a handler that
// refuses both a large and an unknown ContentLength, and any handler in a
// package whose middleware limits bodies. A limit that is set in another
// package or by a proxy is not seen, which is why the rule is off by default.
package unboundedbody
