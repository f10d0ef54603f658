package sim

import (
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/alias"
	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/effect"
)

// A Program is one package, ready to be simulated. It is not safe for concurrent use.
type Program struct {
	Effects *effect.Table
	Aliases *alias.Index

	shapes    map[*ssa.Function]*shape
	constants map[*ssa.Const]*Value
	names     map[*types.Func]string
}

// NewProgram returns the program with the given effects and aliases.
func NewProgram(effects *effect.Table, aliases *alias.Index) *Program {
	return &Program{Effects: effects, Aliases: aliases, shapes: map[*ssa.Function]*shape{}, constants: map[*ssa.Const]*Value{}, names: map[*types.Func]string{}}
}

func (p *Program) nameOf(fn *types.Func) string {
	fn = fn.Origin()
	if p.names[fn] == "" {
		p.names[fn] = contract.Name(fn)
	}
	return p.names[fn]
}

// A Loop is a loop of a function.
type Loop struct {
	Head  *ssa.BasicBlock
	Outer *Loop // the loop around it, or nil

	blocks []bool
}

// Has reports whether b is a part of the loop.
func (l *Loop) Has(b *ssa.BasicBlock) bool { return b.Parent() == l.Head.Parent() && l.blocks[b.Index] }

// A shape is what is worked out once about a function's code.
type shape struct {
	registers  map[ssa.Value]int
	loops      []*Loop // the innermost loop of each block
	remaining  []int   // the length of the longest path from each block
	size       int     // the number of calls and branches
	weight     int     // the same, with the weights of the concurrent functions that it calls
	concurrent bool    // it or a callee uses a context, a channel, a goroutine or Belay
}

// Concurrent reports whether fn, or a function that it calls in its package,
// uses a context, a request, a channel, a goroutine or Belay.
func (p *Program) Concurrent(fn *ssa.Function) bool { return p.shapeOf(fn).concurrent }

// Loops returns the innermost loop of each block of fn.
func (p *Program) Loops(fn *ssa.Function) []*Loop { return p.shapeOf(fn).loops }

func (p *Program) shapeOf(fn *ssa.Function) *shape {
	s := p.shapes[fn]
	if s != nil {
		return s
	}
	s = &shape{registers: map[ssa.Value]int{}, loops: findLoops(fn), remaining: make([]int, len(fn.Blocks))}
	p.shapes[fn] = s
	add := func(v ssa.Value) {
		s.registers[v] = len(s.registers)
		t := v.Type()
		s.concurrent = s.concurrent || contract.IsContext(t) || contract.IsRequest(t)
	}
	for _, v := range fn.Params {
		add(v)
	}
	for _, v := range fn.FreeVars {
		add(v)
	}
	for _, b := range fn.Blocks {
		for _, instr := range b.Instrs {
			if v, ok := instr.(ssa.Value); ok {
				add(v)
			}
			p.addSize(s, instr)
		}
	}
	s.weight += s.size
	s.measure(fn.Blocks[0])
	return s
}

func (p *Program) addSize(s *shape, instr ssa.Instruction) {
	var callee *ssa.Function
	switch instr := instr.(type) {
	case *ssa.If:
		s.size++
	case *ssa.Select, *ssa.Send, *ssa.MakeChan:
		s.concurrent = true
	case *ssa.UnOp:
		s.concurrent = s.concurrent || instr.Op == token.ARROW
	case *ssa.MakeClosure:
		callee = instr.Fn.(*ssa.Function)
	case ssa.CallInstruction:
		s.size++
		_, starts := instr.(*ssa.Go)
		if fn := effect.Callee(instr.Common()); fn != nil {
			callee = instr.Parent().Prog.FuncValue(fn)
			starts = starts || strings.HasPrefix(p.nameOf(fn), "belay/")
		}
		s.concurrent = s.concurrent || starts
	}
	if callee != nil && callee.Blocks != nil && p.shapeOf(callee).concurrent {
		s.concurrent, s.weight = true, min(s.weight+p.shapeOf(callee).weight, 1<<20)
	}
}

func (s *shape) measure(b *ssa.BasicBlock) int {
	if s.remaining[b.Index] == 0 {
		s.remaining[b.Index] = len(b.Instrs)
		longest := 0
		for _, next := range b.Succs {
			if !next.Dominates(b) {
				longest = max(longest, s.measure(next))
			}
		}
		s.remaining[b.Index] += longest
	}
	return s.remaining[b.Index]
}

func findLoops(fn *ssa.Function) []*Loop {
	innermost := make([]*Loop, len(fn.Blocks))
	for _, head := range fn.DomPreorder() {
		work := slices.DeleteFunc(slices.Clone(head.Preds), func(b *ssa.BasicBlock) bool { return !head.Dominates(b) })
		if len(work) == 0 {
			continue
		}
		loop := &Loop{Head: head, Outer: innermost[head.Index], blocks: make([]bool, len(fn.Blocks))}
		loop.blocks[head.Index], innermost[head.Index] = true, loop
		for len(work) > 0 {
			b := work[len(work)-1]
			if work = work[:len(work)-1]; !loop.blocks[b.Index] {
				loop.blocks[b.Index], innermost[b.Index] = true, loop
				work = append(work, b.Preds...)
			}
		}
	}
	return innermost
}
