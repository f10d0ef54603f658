package cases

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"io"
	"net/http"
	"time"
)

func get(ctx context.Context, url string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, "GET", url, nil)
	if err != nil {
		return nil, err
	}
	return http.DefaultClient.Do(req)
}

func readAfter(ctx context.Context, url string, v any) error {
	ctx, stop := context.WithTimeout(ctx, time.Second)
	resp, err := get(ctx, url)
	stop() // want "before the stream"
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return json.NewDecoder(resp.Body).Decode(v)
}

func within[T any](ctx context.Context, f func(context.Context) (T, error)) (T, error) {
	ctx, stop := context.WithTimeout(ctx, time.Second)
	defer stop() // want "before the stream"
	return f(ctx)
}

func generic(ctx context.Context, db *sql.DB) (*sql.Rows, error) {
	return within(ctx, func(ctx context.Context) (*sql.Rows, error) { return db.QueryContext(ctx, "") })
}

type download struct {
	io.ReadCloser
	stop context.CancelFunc
}

func wrapped(ctx context.Context, url string) (*download, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop() // want "before the stream"
	resp, err := get(ctx, url)
	if err != nil {
		return nil, err
	}
	return &download{ReadCloser: resp.Body}, nil
}

func tiedToClose(ctx context.Context, url string) (_ *download, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer func() {
		if err != nil {
			stop()
		}
	}()
	resp, err := get(ctx, url)
	if err != nil {
		return nil, err
	}
	return &download{resp.Body, stop}, nil
}

func (d *download) open(ctx context.Context, url string) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop() // want "before the stream"
	resp, err := get(ctx, url)
	if err != nil {
		return err
	}
	d.ReadCloser = resp.Body
	return nil
}

func metadata(ctx context.Context, url string) (http.Header, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	resp, err := get(ctx, url)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return resp.Header, nil
}

func row(ctx context.Context, db *sql.DB) *sql.Row {
	ctx, stop := context.WithCancel(ctx)
	defer stop() // want "before the stream"
	return db.QueryRowContext(ctx, "")
}

func consumed(ctx context.Context, db *sql.DB) (n int) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	rows, _ := db.QueryContext(ctx, "")
	for rows.Next() {
		n++
	}
	return n
}

type callStream interface{ Recv() (string, error) }

func onPurpose(ctx context.Context, call func(context.Context) (callStream, error)) error {
	ctx, stop := context.WithCancel(ctx)
	s, _ := call(ctx)
	stop()
	_, err := s.Recv()
	return err
}

func buffer(resp *http.Response) {
	if resp != nil && resp.Body != nil {
		data, _ := io.ReadAll(resp.Body)
		resp.Body = io.NopCloser(bytes.NewReader(data))
	}
}

func bufferedByHelper(ctx context.Context, url string) (*http.Response, error) {
	ctx, stop := context.WithCancel(ctx)
	resp, err := get(ctx, url)
	buffer(resp)
	stop()
	return resp, err
}

func spanIsNoCancel(ctx context.Context, url string, start func(context.Context) (context.Context, func())) (*http.Response, error) {
	ctx, end := start(ctx)
	defer end()
	return get(ctx, url)
}

func stopsItsReader(ctx context.Context, req *http.Request, giveUp bool, keep func(func())) {
	ctx, stop := context.WithCancel(ctx)
	keep(stop)
	resp, err := http.DefaultClient.Do(req.WithContext(ctx))
	if err != nil {
		return
	}
	go func() { _, _ = io.Copy(io.Discard, resp.Body) }()
	if giveUp {
		stop()
	}
}
