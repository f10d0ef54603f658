package main

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/belay/belay/examples/orders/orderspb"
)

// An instance is the program, running as a process of its own.
type instance struct {
	orderspb.OrdersClient
	conn      *grpc.ClientConn
	cmd       *exec.Cmd
	logPath   string
	adminAddr string
}

var listening = regexp.MustCompile(`listening component=(admin|api) addr=(\S+)`)

// program returns a command that runs main on free ports, with files of its own.
func program(t *testing.T, databaseURL string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(t, err)
	dir := t.TempDir()
	settings := filepath.Join(dir, "settings.json")
	require.NoError(t, os.WriteFile(settings, []byte(`{"max_quantity": 100}`), 0o600))
	defaults := []string{"-listen=127.0.0.1:0", "-admin=127.0.0.1:0", "-settings=" + settings, "-broker-data=" + dir}

	cmd := exec.Command(self, append(defaults, args...)...)
	cmd.Env = append(os.Environ(), runMain+"=1", "DATABASE_URL="+databaseURL)
	_, err = cmd.StdinPipe() // see TestMain
	require.NoError(t, err)
	return cmd
}

// startInstance returns once the program is listening.
func startInstance(t *testing.T, databaseURL string, args ...string) *instance {
	in := &instance{cmd: program(t, databaseURL, args...), logPath: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(in.logPath)
	require.NoError(t, err)
	defer log.Close()
	in.cmd.Stderr = log
	require.NoError(t, in.cmd.Start())
	t.Cleanup(func() {
		_ = in.cmd.Process.Kill() // these fail if it has been stopped already
		_ = in.cmd.Wait()
		if t.Failed() {
			t.Logf("the log of process %d:\n%s", in.cmd.Process.Pid, in.log(t))
		}
	})

	var addrs [][]string
	eventually(t, func(t *assert.CollectT) {
		addrs = listening.FindAllStringSubmatch(in.log(t), -1)
		assert.Len(t, addrs, 2)
	})
	in.adminAddr = addrs[0][2]
	in.conn = dial(t, addrs[1][2])
	in.OrdersClient = orderspb.NewOrdersClient(in.conn)
	return in
}

// stop sends a signal, and waits for the process. After SIGTERM it must report a clean
// stop, which it cannot do while a connection is missing from its pool.
func (in *instance) stop(t *testing.T, signal syscall.Signal) {
	require.NoError(t, in.cmd.Process.Signal(signal))
	err := in.cmd.Wait()
	assert.NoError(t, in.conn.Close())
	if signal == syscall.SIGTERM {
		require.NoError(t, err)
	} else {
		require.EqualError(t, err, "signal: "+signal.String())
	}
}

func (in *instance) log(t require.TestingT) string {
	text, err := os.ReadFile(in.logPath)
	require.NoError(t, err)
	return string(text)
}

// get returns one of the admin pages.
func (in *instance) get(t require.TestingT, path string) string {
	response, err := http.Get("http://" + in.adminAddr + path)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}
