// Package docs holds Belay's manual, and tests that compile and run its code.
// It exports nothing.
package docs
