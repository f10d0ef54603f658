// Package contract says what the functions of well-known libraries do with a
// context, and which of their results must be released.
//
// The table in table.go goes by names that are qualified by their package. A few
// methods are also known by the names that Go's conventions give them: those
// that release a resource, read, run a server or end the program.
package contract

import (
	"go/types"
	"regexp"
	"strings"
)

// A Contract is what a function promises to its callers.
type Contract struct {
	Op     Op
	Effect Effect
}

// An Effect is a set of things that a call is known to do. The empty set means
// that nothing is known.
type Effect uint32

// The effects.
const (
	Fails        Effect = 1 << iota // returns an error once its context has ended
	Watches                         // is cut short when its context ends, with or without an error
	Ignores                         // uses its context only for the values in it
	Derives                         // returns a context that ends when its own does
	UsesRoot                        // takes no context, and waits for work on a root context
	NeverReturns                    // ends the goroutine or the program
	Sleeps                          // waits for time to pass
	Joins                           // waits for other goroutines or processes, and takes no context
	Network                         // waits for the network
	Reads                           // takes bytes from a stream, and may wait for them
	Fills                           // writes to the variables that its last argument points to
	Opens                           // returns a resource that the caller must release
	Streams                         // returns a value that can be read only while its context lasts
	SelfCloses                      // returns a resource that is released when its context ends
	ShutsDown                       // stops something, and its context is the time allowed for that
	Carries                         // returns a value that has the context of an argument
	Borrows                         // neither keeps nor releases its arguments, though its result may refer to them
	Pure                            // like Borrows, and it does not write to its arguments
	Promises                        // returns an unbuffered channel on which a new goroutine sends
	StartsTask                      // returns a task of Belay that the caller must stop
	Listed                          // has a row in the table
	Assumed                         // has no code in sight, so the other effects follow from its signature
	Relays                          // fails only by way of a call whose effects are assumed
)

// Has reports whether e includes any of the effects in set.
func (e Effect) Has(set Effect) bool { return e&set != 0 }

// String lists the effects in e.
func (e Effect) String() string {
	var list []string
	for i, name := range strings.Fields("Fails Watches Ignores Derives UsesRoot NeverReturns Sleeps Joins Network Reads Fills " +
		"Opens Streams SelfCloses ShutsDown Carries Borrows Pure Promises StartsTask Listed Assumed Relays") {
		if e.Has(1 << i) {
			list = append(list, name)
		}
	}
	return strings.Join(list, " ")
}

// An Op is an operation that the simulator carries out itself.
type Op uint8

// The operations. Most are named for the function that they stand for.
const (
	None Op = iota
	Background
	WithCancel
	WithDeadline
	WithValue
	WithoutCancel
	WithSignal // a child context that can also end for a reason of its own
	WithGroup
	ContextOf // the context of a request
	Done
	Err
	AfterFunc
	Add
	Finish // WaitGroup.Done
	Go
	Wait
	Lock
	TryLock
	Unlock
	CondWait
	Acquire
	Release
	Once
	OnceFunc
	Share    // runs a function once for many callers
	CallBack // calls its last argument before it returns
	Manage   // runs its function arguments in goroutines that it joins itself
	Wrap     // returns a function or an error that behaves like its last argument
	Self     // returns its receiver
	After
	Tick
	NewTimer
	NewTicker
	StopTimer
	ResetTimer
	Schedule // time.AfterFunc
	NewError
	ErrorsIs
	Advance // reports whether there is another item, and says no once its context has ended
	Atomic
	Register   // adds an entry to a concurrent map
	Unregister // removes one
)

// Belay is the path of Belay's module, which names abbreviate to "belay".
const Belay = "github.com/belay/belay"

var majorVersion = regexp.MustCompile(`/v\d+(/|$)`)

// Name returns the qualified name of a function, method, type or variable, as
// in "net/http.Client.Do". It leaves out the major version of a module.
func Name(obj types.Object) string {
	name := obj.Name()
	if fn, ok := obj.(*types.Func); ok && fn.Signature().Recv() != nil {
		if owner := TypeName(fn.Signature().Recv().Type()); owner != "" {
			return owner + "." + name
		}
		name = "interface." + name
	}
	if obj.Pkg() == nil {
		return name
	}
	path := obj.Pkg().Path()
	if rest, ok := strings.CutPrefix(path, Belay); ok {
		path = "belay" + rest
	} else if strings.Contains(path, "/v") {
		path = strings.Replace(majorVersion.ReplaceAllString(path, "$1"), "github.com/go-redis/redis", redis, 1) // its path before version 9
	}
	return path + "." + name
}

// TypeName returns the qualified name of t, or of the type that t points to. It
// returns "" if that type has no name.
func TypeName(t types.Type) string {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		t = p.Elem()
	}
	if named, ok := types.Unalias(t).(*types.Named); ok {
		return Name(named.Obj())
	}
	return ""
}

// Lookup returns the contract of fn, and reports whether the table has one. A
// row for the function comes before a row for its type or its package.
func Lookup(fn *types.Func) (Contract, bool) {
	name, sig := Name(fn), fn.Signature()
	if c, ok := table[name]; ok {
		return c, true
	}
	if c, ok := table["*."+fn.Name()]; ok && sig.Recv() != nil && sig.Results().Len() == 0 {
		return c, true
	}
	owner := strings.TrimSuffix(name, fn.Name())
	c, ok := table[owner+"*"]
	if !ok && sig.Recv() != nil {
		c, ok = table[owner[:strings.LastIndexByte(owner[:len(owner)-1], '.')+1]+"*"]
	}
	if c.Effect.Has(Fails) && ContextParam(sig) < 0 { // the row is about the functions that take a context
		c.Effect &^= Fails | Watches | Network
	}
	return c, ok
}

// On returns the contract of a method when it is called on a value of type recv.
// A pipeline of go-redis shares its methods with a client, but only queues them.
func (c Contract) On(recv types.Type) Contract {
	if c.Effect.Has(Listed) && TypeName(recv) == redis+".Pipeliner" {
		return Contract{Effect: Ignores | Borrows | Listed}
	}
	return c
}
