// Package plural writes counts in the explorer's messages.
package plural

import "strconv"

// Count returns n followed by noun, such as "1 run" or "3 runs".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
