package a

import (
	"bufio"
	"context"
	"crypto/sha256"
	"io"
	"math"
	"strconv"
	"sync/atomic"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/pool"
)

func solves(nonce int) bool { return sha256.Sum256([]byte(strconv.Itoa(nonce)))[0] == 0 }

func search(ctx context.Context) int {
	for nonce := 0; ; nonce++ { // want "loop has no bound and never checks the context"
		if solves(nonce) {
			return nonce
		}
	}
}

func collatz(ctx context.Context, n int) (steps int, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	for n != 1 { // want "no bound"
		if steps++; n%2 == 0 {
			n /= 2
		} else {
			n = 3*n + 1
		}
	}
	return steps, nil
}

func converge(ctx context.Context, x float64) func() float64 {
	return func() float64 {
		for math.Abs(math.Cos(x)-x) > 1e-12 { // want "no bound"
			x = math.Cos(x)
		}
		return x
	}
}

func noContext() int {
	for nonce := 0; ; nonce++ {
		if solves(nonce) {
			return nonce
		}
	}
}

type miner struct{ ctx context.Context }

func (m *miner) stopped() bool { return m.ctx.Err() != nil }

func checkpoints(ctx context.Context, m *miner, token *cancel.Token, halt *atomic.Bool, quit chan struct{}) {
	for n := 0; !solves(n) && ctx.Err() == nil; n++ {
	}
	for n := 0; !solves(n) && pool.Yield(ctx) == nil; n++ {
	}
	for n := 0; !solves(n) && !m.stopped(); n++ {
	}
	for n := 0; !solves(n) && !token.Canceled(); n++ {
	}
	for n := 0; !solves(n) && !halt.Load(); n++ {
	}
	for n := 0; !solves(n); n++ {
		select {
		case <-quit:
			return
		default:
		}
	}
}

type link struct{ next *link }

func bounded(ctx context.Context, n int, todo []int, l *link, lines *bufio.Scanner, r io.Reader, m map[int]int) {
	for i := 0; i < n; i++ {
		solves(i)
	}
	for n > 0 {
		n--
	}
	for len(todo) > 0 {
		todo = todo[1:]
	}
	for l != nil {
		l = l.next
	}
	for k := range m {
		solves(k)
	}
	for lines.Scan() {
	}
	for {
		if _, err := r.Read(nil); err != nil {
			return
		}
	}
}
