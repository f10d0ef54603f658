//go:build !unix

package inject

import (
	"os"
	"os/exec"
)

// There are no process groups here, so only the test process itself is killed.

func setProcessGroup(*exec.Cmd) {}

func killProcessGroup(leader *os.Process) {
	_ = leader.Kill() // it may have exited
}

func processesWith(string) []int { return nil }
