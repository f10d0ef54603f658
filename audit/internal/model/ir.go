package model

import (
	"go/ast"
	"go/token"
	"strings"
)

// A Func is a function's body, reduced from SSA to what matters for
// cancellation. It refers to nothing by address, so that it can travel to other
// packages as a fact. It is not modified once built.
type Func struct {
	Key    string  // "path.Func" or "path.Type.Method", with "$1" added for a literal
	Instrs []Instr // Instrs[0] is the Entry
	Yield  bool    // the body of a range over a function

	syntax   ast.Node // nil outside its own package
	literals []*Func
	inScope  bool // it or a function around it has a context or request parameter
}

// Verb returns the bare name of the function, or of the one around it.
func (fn *Func) Verb() string { return bare(fn.Key) }

// An Instr is a step of a function, a value, or both.
type Instr struct {
	Op       Op
	Name     string
	Index    int
	Type     Type
	Operands []int32
	Succs    []int32
	Callee   int32 // the function value of a dynamic call, or 0
	Method   bool  // a call whose first operand is the receiver
	Deferred bool  // a call made on the way out, for the Defer at Index

	pos token.Pos
}

// An Op says what an instruction does.
type Op uint8

// The operations, with the meaning of their operands and fields.
const (
	Other    Op = iota // a computation on its operands
	Entry              // the start of a function
	Param              // parameter Index
	FreeVar            // captured variable Index
	Const              // Name is the literal, or empty for the zero value
	Global             // the address of the variable Name
	Alloc              // a new variable, slice or map; Index is 1 for a result or flag that nothing points to
	MakeChan           // capacity
	Closure            // the function Name, with the variables that it captures
	Field              // base: the address of its field Name, or of an element if Name is "[]"
	Content            // place: what it held before the flow began
	Load               // address
	Store              // address, value; for a map entry, Name is "map" and the key follows
	Copy               // value: the same under another type
	Phi                // one of its operands
	Move               // phi, value, phi, value...: an edge into a block
	Extract            // tuple: its component Index
	OK                 // receive, select, lookup, assertion or iterator: whether it gave a value
	Binary             // left, right; Name is the operator
	Not                // value
	Branch             // condition: reached if it is true (Index 1) or false (Index 0)
	Call               // arguments; Name is the callee's key, or a bare name
	Go                 // as Call
	Defer              // as Call, but only notes the call for later
	Return             // results
	Send               // channel, value; in a select, Index is the Select
	Recv               // channel; in a select, Index is the Select
	Select             // its cases; Name is "default" if it has one
	Try                // case: goes to that case or on to the next
)

const element = "[]"

// Verb returns the last part of the name: the bare function, method or field.
func (in *Instr) Verb() string { return bare(in.Name) }

func bare(name string) string {
	name, _, _ = strings.Cut(name[strings.LastIndexByte(name, '.')+1:], "$")
	return name
}

// IsCase reports whether the instruction is a case of a select.
func (in *Instr) IsCase() bool { return (in.Op == Send || in.Op == Recv) && in.Index != 0 }
