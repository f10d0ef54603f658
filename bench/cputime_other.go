//go:build !unix

package main

import "time"

// processTime returns 0, for unknown.
func processTime() time.Duration { return 0 }
