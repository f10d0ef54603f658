//go:build unix

package inject

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

func setProcessGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func killProcessGroup(leader *os.Process) {
	_ = syscall.Kill(-leader.Pid, syscall.SIGKILL) // the group may be empty
}

// processesWith returns the processes whose environment has the given entry. They
// include those that have left the process group. Without /proc it finds none.
func processesWith(entry string) (pids []int) {
	proc, _ := os.ReadDir("/proc")
	for _, dir := range proc {
		pid, err := strconv.Atoi(dir.Name())
		if err != nil {
			continue
		}
		env, _ := os.ReadFile(filepath.Join("/proc", dir.Name(), "environ"))
		if bytes.Contains(env, []byte(entry+"\x00")) {
			pids = append(pids, pid)
		}
	}
	return pids
}
