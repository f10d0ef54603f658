package agent

import (
	"reflect"
	"runtime/debug"
	"sync"
	"syscall"
)

// Opened returns its arguments, which are the results of a call in the module's
// code. If v is a file or a socket, the agent keeps track of it.
func Opened[T any](v T, err error) (T, error) {
	if active && err == nil {
		opened.add(reflect.ValueOf(v))
	}
	return v, err
}

// OpenedPair is like [Opened], for a call such as os.Pipe.
func OpenedPair[T, U any](v T, w U, err error) (T, U, error) {
	if active && err == nil {
		opened.add(reflect.ValueOf(v))
		opened.add(reflect.ValueOf(w))
	}
	return v, w, err
}

var opened openList

// An openList holds the files and sockets that the module's code has opened.
// Holding them also keeps the garbage collector from closing those that leak.
type openList struct {
	mu    sync.Mutex
	files map[uintptr]openFile // by descriptor
}

type openFile struct {
	raw   syscall.RawConn
	stack string
}

func (f openFile) isOpen() bool { return f.raw != nil && f.raw.Control(func(uintptr) {}) == nil }

func (l *openList) add(v reflect.Value) {
	raw := rawConn(v)
	var fd uintptr
	if raw == nil || raw.Control(func(n uintptr) { fd = n }) != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.files[fd].isOpen() {
		return // an outer function is returning what an inner one opened
	}
	if l.files == nil {
		l.files = map[uintptr]openFile{}
	}
	l.files[fd] = openFile{raw, string(debug.Stack())}
}

// list returns the stack that opened each file that is still open.
func (l *openList) list() (stacks []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.files {
		if f.isOpen() {
			stacks = append(stacks, f.stack)
		}
	}
	return stacks
}

// rawConn returns the descriptor behind v, or nil if v is not one of the standard
// library's files or sockets. Other types' methods could do anything.
func rawConn(v reflect.Value) syscall.RawConn {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() != reflect.Pointer || v.IsNil() {
		return nil
	}
	switch v.Type().Elem().PkgPath() {
	case "crypto/tls":
		if netConn := v.MethodByName("NetConn"); netConn.IsValid() {
			return rawConn(netConn.Call(nil)[0])
		}
	case "net", "os":
		if conn, ok := v.Interface().(syscall.Conn); ok {
			if raw, err := conn.SyscallConn(); err == nil {
				return raw
			}
		}
	}
	return nil
}
