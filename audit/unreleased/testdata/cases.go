package cases

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/belay/belay/audit/unreleased/testdata/lib"
)

type pool struct {
	mu      sync.Mutex
	sem     *semaphore.Weighted
	slots   chan struct{}
	idle    chan net.Conn
	waiters []chan int
	pending map[int]chan int
	work    func(context.Context) error
}

func (p *pool) errorPath(ctx context.Context) error {
	p.mu.Lock()
	if err := p.work(ctx); err != nil {
		return err // want "keeps the lock"
	}
	p.mu.Unlock()
	return nil
}

func (p *pool) lentLock(ctx context.Context) error {
	p.mu.Unlock()
	err := p.work(ctx)
	p.mu.Lock()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (p *pool) weighted(ctx context.Context) error {
	if err := p.sem.Acquire(ctx, 1); err != nil {
		return err
	}
	if err := p.work(ctx); err != nil {
		return err // want "keeps the token"
	}
	p.sem.Release(1)
	return nil
}

func (p *pool) enter(ctx context.Context) error {
	select {
	case p.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *pool) exit() { <-p.slots }

func (p *pool) helpers(ctx context.Context, ready chan int) error {
	if err := p.enter(ctx); err != nil {
		return err
	}
	select {
	case <-ready:
	case <-time.After(time.Second):
		return os.ErrDeadlineExceeded // want "keeps the token"
	}
	p.exit()
	return nil
}

func (p *pool) deferred(ctx context.Context) error {
	if err := p.enter(ctx); err != nil {
		return err
	}
	defer p.exit()
	if err := p.work(ctx); err != nil {
		return err
	}
	return nil
}

func (p *pool) toGoroutine(ctx context.Context) error {
	for {
		if err := p.enter(ctx); err != nil {
			return err
		}
		go func() { defer p.exit(); p.work(ctx) }()
	}
}

func (p *pool) borrowed(ctx context.Context) (net.Conn, error) {
	c := <-p.idle
	if err := p.work(ctx); err != nil {
		return nil, err // want "keeps the token"
	}
	return c, nil
}

func (p *pool) returned(ctx context.Context) (net.Conn, error) {
	c := <-p.idle
	if err := p.work(ctx); err != nil {
		p.idle <- c
		return nil, err
	}
	return c, nil
}

func (p *pool) inLine(ctx context.Context) error {
	turn := make(chan int, 1)
	p.waiters = append(p.waiters, turn)
	select {
	case <-turn:
		return nil
	case <-ctx.Done():
		return ctx.Err() // want "keeps the table entry"
	}
}

func (p *pool) strike(turn chan int) {
	for i, w := range p.waiters {
		if w == turn {
			p.waiters = append(p.waiters[:i], p.waiters[i+1:]...)
		}
	}
}

func (p *pool) leavesLine(ctx context.Context) error {
	turn := make(chan int, 1)
	p.waiters = append(p.waiters, turn)
	select {
	case <-turn:
		return nil
	case <-ctx.Done():
		p.strike(turn)
		return ctx.Err()
	}
}

func (p *pool) register(id int) chan int {
	p.mu.Lock()
	defer p.mu.Unlock()
	reply := make(chan int, 1)
	p.pending[id] = reply
	return reply
}

func (p *pool) call(ctx context.Context, id int) int {
	select {
	case n := <-p.register(id):
		return n
	case <-ctx.Done():
		return 0 // want "keeps the table entry"
	}
}

func (p *pool) deletedIfOpen(ctx context.Context, id int) int {
	defer func() {
		if p.pending != nil {
			delete(p.pending, id)
		}
	}()
	select {
	case n := <-p.register(id):
		return n
	case <-ctx.Done():
		return 0
	}
}

func (p *pool) sharedEntry(ctx context.Context, id int) {
	ready, ok := p.pending[id]
	if !ok {
		ready = make(chan int)
		p.pending[id] = ready
	}
	select {
	case <-ready:
	case <-ctx.Done():
	}
}

func (p *pool) connect(ctx context.Context, addr string) (net.Conn, error) {
	c, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	if err := p.work(ctx); err != nil {
		return nil, fmt.Errorf("handshake: %w", err) // want "keeps the resource"
	}
	return c, nil
}

func (p *pool) closedOnError(ctx context.Context, addr string) (_ net.Conn, err error) {
	c, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	if err := p.work(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

type link struct{ raw net.Conn }

func (*link) Close() error { return nil }

func (p *pool) partClosed(ctx context.Context, open func() (*link, error)) (*link, error) {
	l, err := open()
	if err != nil {
		return nil, err
	}
	if err := p.work(ctx); err != nil {
		l.raw.Close()
		return nil, err
	}
	return l, nil
}

func (p *pool) sometimesLocks(shared bool) {
	if shared {
		p.mu.Lock()
	}
	if len(p.waiters) > 0 {
		p.mu.Unlock()
	}
}

func (p *pool) calleesBusiness(ctx context.Context, shared bool) error {
	p.sometimesLocks(shared)
	if err := p.work(ctx); err != nil {
		return err
	}
	return nil
}

func (p *pool) lockPassedOn(ctx context.Context, park func(context.Context, *sync.Mutex) error) error {
	p.mu.Lock()
	if err := park(ctx, &p.mu); err != nil {
		return err
	}
	return nil
}

type readLocker interface {
	RLock()
	RUnlock()
}

func peek(l readLocker) { l.RLock(); defer l.RUnlock() }

func (p *pool) balancedCallee(ctx context.Context, l readLocker) error {
	peek(l)
	if err := p.work(ctx); err != nil {
		return err
	}
	return nil
}

func lockSlowly(mu *sync.Mutex, ready chan int) {
	mu.Lock()
	select {
	case <-ready:
	case <-time.After(time.Second):
		log.Print("still waiting")
		<-ready
	}
}

func (p *pool) wakeUps(ctx context.Context) {
	for {
		select {
		case <-p.slots:
			if len(p.waiters) > 0 {
				p.slots <- struct{}{}
			}
		case <-ctx.Done():
			return
		}
	}
}

func (p *pool) served(ctx context.Context, id int) error {
	<-p.register(id)
	if err := p.work(ctx); err != nil {
		return err
	}
	return nil
}

func (p *pool) ownRelease(ctx context.Context, grab func() (*link, func(), error)) error {
	l, done, err := grab()
	if err != nil {
		return err
	}
	l.raw.Write(nil)
	err = p.work(ctx)
	done()
	if err != nil {
		return err
	}
	return nil
}

func rewind(req *http.Request) (*http.Request, error) {
	body, err := req.GetBody()
	return &http.Request{Body: body}, err
}

func (p *pool) notAHandle(ctx context.Context, req *http.Request) error {
	rewind(req)
	if err := p.work(ctx); err != nil {
		return err
	}
	return nil
}

func closedByItself(open func(onClose func()) (*link, error)) *link {
	life, stop := context.WithCancel(context.Background())
	l, err := open(stop)
	if err != nil || life.Err() != nil {
		return nil
	}
	return l
}

func (p *pool) main(ctx context.Context) {
	p.mu.Lock()
	<-ctx.Done()
}

type press struct{ ink int }

type presses interface {
	Get(context.Context) (*press, error)
	Put(*press)
}

func (p *pool) lent(ctx context.Context, from presses) error {
	x, err := from.Get(ctx)
	if err != nil {
		return err
	}
	if err := p.work(ctx); err != nil {
		return err // want "keeps the resource"
	}
	from.Put(x)
	return nil
}

type gate struct {
	room    chan struct{}
	waiters sync.Map
}

func (g *gate) Release() { <-g.room }

func (g *gate) Acquire(ctx context.Context) error {
	select {
	case g.room <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := ctx.Err(); err != nil {
		return err // want "keeps the token"
	}
	return nil
}

func (g *gate) wait(ctx context.Context, id int) {
	ch := make(chan int, 1)
	g.waiters.Store(id, ch)
	select {
	case <-ch:
	case <-ctx.Done():
		return // want "keeps the table entry"
	}
}

func (g *gate) waitTidily(ctx context.Context, id int) {
	ch := make(chan int, 1)
	g.waiters.Store(id, ch)
	defer g.waiters.Delete(id)
	select {
	case <-ch:
	case <-ctx.Done():
	}
}

func (p *pool) bothLocks(ctx context.Context, other *pool) error {
	p.mu.Lock()
	if err := other.sem.Acquire(ctx, 1); err != nil {
		return err // want "keeps the lock"
	}
	return nil
}

func (p *pool) lockedCallee(ctx context.Context) error {
	if err := p.work(ctx); err != nil {
		return err
	}
	p.mu.Unlock()
	return nil
}

func (p *pool) calleeForgets(ctx context.Context) error {
	p.mu.Lock()
	return p.lockedCallee(ctx) // want "keeps the lock"
}

func transaction(ctx context.Context, db *sql.DB) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, ""); err != nil {
		return err // want "keeps the resource"
	}
	return tx.Commit()
}

func (p *pool) hold() func() { p.mu.Lock(); return p.mu.Unlock }

func (p *pool) unlockFunc(ctx context.Context) error {
	unlock := p.hold()
	if err := p.work(ctx); err != nil {
		return err // want "keeps the lock"
	}
	unlock()
	defer p.hold()()
	if err := p.work(ctx); err != nil {
		return err
	}
	return nil
}

func (p *pool) tailCall(ctx context.Context) (err error) {
	p.mu.Lock()
	err = p.work(ctx)
	if err == nil {
		p.mu.Unlock()
	}
	return err // want "keeps the lock"
}

func (g *gate) deletedInLoop(ctx context.Context, ids []int) {
	ch := make(chan int, len(ids))
	for _, id := range ids {
		g.waiters.Store(id, ch)
	}
	select {
	case <-ch:
	case <-ctx.Done():
		for _, id := range ids {
			g.waiters.Delete(id)
		}
	}
}

type line struct{ free chan struct{} }

func (l *line) release() { l.free <- struct{}{} }

func (l *line) signalNotToken(ctx context.Context) error {
	<-l.free
	if err := ctx.Err(); err != nil {
		return err
	}
	return nil
}

func (p *pool) neverTended(ctx context.Context, probe func() (*http.Response, error)) error {
	if _, err := probe(); err != nil {
		return err
	}
	if err := p.work(ctx); err != nil {
		return err
	}
	return nil
}

func secondTry(ctx context.Context, open func(context.Context) (*link, error)) (*link, error) {
	l, err := open(ctx)
	if os.IsPermission(err) {
		l, err = open(ctx)
	}
	if err != nil {
		return nil, err
	}
	return l, nil
}

func (p *pool) anotherPackagesToken(ctx context.Context, other *lib.Pool) error {
	other.Grow()
	if err := p.work(ctx); err != nil {
		return err
	}
	return nil
}

func (p *pool) optionIsNoLease(ctx context.Context, withLease func() func()) (func(), error) {
	option := withLease()
	if err := p.work(ctx); err != nil {
		return nil, err
	}
	return option, nil
}

func (p *pool) startsAService(ctx context.Context, id int) {
	ended := make(chan int)
	p.pending[id] = ended
	go func() { defer close(ended); p.work(ctx) }()
	select {
	case <-ended:
	case <-ctx.Done():
	}
}

type lobby struct {
	byRoom map[string][]chan struct{}
	line   []chan struct{}
}

func (l *lobby) leavesItsRoom(ctx context.Context, room string) error {
	wake := make(chan struct{})
	l.byRoom[room] = append(l.byRoom[room], wake)
	select {
	case <-wake:
		return nil
	case <-ctx.Done():
		l.byRoom[room] = slices.DeleteFunc(l.byRoom[room], func(c chan struct{}) bool { return c == wake })
		return ctx.Err()
	}
}

func (l *lobby) staysInItsRoom(ctx context.Context, room string) error {
	wake := make(chan struct{})
	l.byRoom[room] = append(l.byRoom[room], wake)
	select {
	case <-wake:
		return nil
	case <-ctx.Done():
		return ctx.Err() // want "keeps the table entry"
	}
}

func (l *lobby) wakeNext() {
	select {
	case l.line[0] <- struct{}{}:
	default:
	}
}

func (l *lobby) aWakeUpIsNoToken(ctx context.Context) error {
	wake := make(chan struct{}, 1)
	l.line = append(l.line, wake)
	<-wake
	l.line = l.line[1:]
	if err := ctx.Err(); err != nil {
		return err
	}
	l.wakeNext()
	return nil
}
