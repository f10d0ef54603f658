package model

// Belay starts the import paths of Belay's packages.
const Belay = "github.com/belay/belay/"

// Bodies returns a frame for each function that the value n may be, or nil if
// any of them is unknown. A function that n's flow does not hold gets a flow of
// its own.
func (n *Node) Bodies() (bodies []*Frame) {
	f := n.Flow()
	for _, o := range n.Origins() {
		fn := f.pkg.funcs[o.Name]
		if o.Op != Closure || fn == nil {
			return nil
		}
		if o.Body != nil {
			bodies = append(bodies, o.Body)
		} else {
			bodies = append(bodies, newFlow(f.pkg, fn).Root)
		}
	}
	return bodies
}

// Flow returns the flow that the frame is part of.
func (fr *Frame) Flow() *Flow { return fr.flow }
