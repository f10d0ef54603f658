package sel

import (
	"math/bits"
	"math/rand/v2"
)

// randomBits makes several small random choices from one random number. Calling
// rand.IntN for each choice makes a small select measurably slower. The zero value
// is ready to use.
type randomBits struct {
	fraction uint64 // a random number in [0, 1), in units of 1/2⁶⁴
	choices  uint64 // the product of each n that has used fraction, or 0 at first
}

// intN returns a random number in [0, n). n must be at most maxCases, which keeps
// the bias below one part in 2²⁸.
func (r *randomBits) intN(n int) int {
	if r.choices == 0 || r.choices > 1<<20 {
		r.fraction, r.choices = rand.Uint64(), 1
	}
	var whole uint64
	whole, r.fraction = bits.Mul64(r.fraction, uint64(n))
	r.choices *= uint64(n)
	return int(whole)
}
