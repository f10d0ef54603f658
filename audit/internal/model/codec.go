package model

import "encoding/binary"

// An encoder writes functions as numbers and a table of strings. Facts are
// copied from package to package far more often than they are used, and in this
// form a copy costs next to nothing.
type encoder struct {
	summary
	index map[string]int
}

func encode(funcs []*Func) *summary {
	e := encoder{index: map[string]int{}}
	for _, fn := range funcs {
		e.string(fn.Key)
		e.ints(bit(fn.Yield), len(fn.Instrs))
		for _, in := range fn.Instrs {
			e.string(in.Name)
			e.string(in.Type.Name)
			e.ints(int(in.Op)<<2|bit(in.Method)<<1|bit(in.Deferred), in.Index, int(in.Type.Traits), int(in.Callee))
			e.list(in.Operands)
			e.list(in.Succs)
		}
	}
	return &e.summary
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (e *encoder) ints(values ...int) {
	for _, v := range values {
		e.Code = binary.AppendUvarint(e.Code, uint64(v))
	}
}

func (e *encoder) list(ids []int32) {
	e.ints(len(ids))
	for _, id := range ids {
		e.ints(int(id))
	}
}

// string writes the number of s, followed by its text if s is new.
func (e *encoder) string(s string) {
	if i, ok := e.index[s]; ok {
		e.ints(i)
		return
	}
	e.index[s] = len(e.index)
	e.ints(e.index[s], len(s))
	e.Code = append(e.Code, s...)
}

type decoder struct {
	code    []byte
	strings []string
}

func (s *summary) decode() (funcs []*Func) {
	for d := (decoder{code: s.Code}); len(d.code) > 0; {
		fn := &Func{Key: d.string(), Yield: d.int() == 1, Instrs: make([]Instr, d.int())}
		for i := range fn.Instrs {
			name, typeName, op := d.string(), d.string(), d.int()
			fn.Instrs[i] = Instr{
				Op: Op(op >> 2), Method: op&2 != 0, Deferred: op&1 != 0, Name: name,
				Index: d.int(), Type: Type{typeName, Trait(d.int())}, Callee: int32(d.int()), Operands: d.list(), Succs: d.list(),
			}
		}
		funcs = append(funcs, fn)
	}
	return funcs
}

func (d *decoder) int() int {
	v, size := binary.Uvarint(d.code)
	d.code = d.code[size:]
	return int(v)
}

func (d *decoder) list() (ids []int32) {
	for range d.int() {
		ids = append(ids, int32(d.int()))
	}
	return ids
}

func (d *decoder) string() string {
	i := d.int()
	if i == len(d.strings) {
		size := d.int()
		d.strings, d.code = append(d.strings, string(d.code[:size])), d.code[size:]
	}
	return d.strings[i]
}
