package service_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/service"
)

// programEnv makes the test binary run program instead of the tests.
const programEnv = "BELAY_SERVICE_TEST_PROGRAM"

// program is a service with two components. mode says how the second one stops.
func program(mode string) int {
	cfg := service.Config{Grace: time.Hour, StuckAfter: time.Hour, Logger: slog.New(slog.NewTextHandler(os.Stderr, nil))}
	if mode == "stuck" || mode == "late panic" {
		cfg.StuckAfter = 100 * time.Millisecond
	}
	firstStopping := make(chan struct{})
	first := service.Component{Name: "first", Run: func(ctx context.Context, ready func()) error {
		ready()
		<-ctx.Done()
		close(firstStopping)
		if mode == "late panic" {
			time.Sleep(time.Hour)
		}
		return nil
	}}
	second := service.Component{Name: "second", Run: func(ctx context.Context, ready func()) error {
		ready()
		<-ctx.Done()
		switch mode {
		case "clean":
			return nil
		case "slow":
			return whenOutOfTime(ctx)
		case "panic":
			panic("oops")
		case "late panic":
			<-firstStopping
			panic("oops")
		}
		time.Sleep(announceHour())
		return nil
	}}
	if mode == "late panic" {
		second.Grace = 1
	}
	return service.Main(cfg, first, second)
}

// announceHour prints the line that called it, and returns an hour.
func announceHour() time.Duration {
	_, _, line, _ := runtime.Caller(1)
	fmt.Fprintf(os.Stderr, "waiting at main_test.go:%d\n", line)
	return time.Hour
}

// A process is a running program.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	stderr *bufio.Reader
}

// startProgram returns once both components are ready.
func startProgram(t *testing.T, mode string) *process {
	if runtime.GOOS == "windows" {
		t.Skip("os.Process.Signal cannot send these signals on Windows")
	}
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(stop)
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), programEnv+"="+mode)
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	p := &process{t, cmd, bufio.NewReader(stderr)}
	p.readUntil(`msg="component ready" component=second`)
	return p
}

// readUntil returns the rest of the first line that has text.
func (p *process) readUntil(text string) string {
	for {
		line, err := p.stderr.ReadString('\n')
		require.NoError(p.t, err, "looking for %s", text)
		if _, rest, ok := strings.Cut(line, text); ok {
			return strings.TrimSpace(rest)
		}
	}
}

func (p *process) signal(sig os.Signal) { require.NoError(p.t, p.cmd.Process.Signal(sig)) }

// wait returns how the process ended, and the rest of its output.
func (p *process) wait() (status, output string) {
	rest, err := io.ReadAll(p.stderr)
	require.NoError(p.t, err)
	_ = p.cmd.Wait()
	return p.cmd.ProcessState.String(), string(rest)
}

func TestMainStopsOnASignal(t *testing.T) {
	for _, sig := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		p := startProgram(t, "clean")
		p.signal(sig)
		status, output := p.wait()
		assert.Equal(t, "exit status 0", status)
		assert.Regexp(t, `(?s)received signal: `+sig.String()+`.*stopped" component=second.*stopped" component=first`, output)
	}
}

func TestMainEndsTheGraceOnASecondSignal(t *testing.T) {
	p := startProgram(t, "slow")
	p.signal(syscall.SIGTERM)
	p.readUntil(`msg="component stopping" component=second`)
	p.signal(os.Interrupt)
	status, output := p.wait()
	assert.Equal(t, "exit status 1", status)
	assert.Contains(t, output, `msg="component stopped" component=first`)
	assert.Contains(t, output, `msg="service failed" err="service: second: context canceled: cancel: grace period expired: ended by a signal"`)
}

func TestMainNamesTheLineThatIsStuck(t *testing.T) {
	p := startProgram(t, "stuck")
	p.signal(syscall.SIGTERM)
	line := p.readUntil("waiting at")
	p.signal(syscall.SIGTERM)
	status, output := p.wait()
	assert.Equal(t, "exit status 1", status)
	assert.Contains(t, output, `msg="service failed" err="service: stuck: second at `+line)
}

func TestAThirdSignalEndsTheProcess(t *testing.T) {
	p := startProgram(t, "stuck for an hour")
	p.signal(syscall.SIGTERM)
	p.readUntil("waiting at")
	p.signal(syscall.SIGTERM)
	p.readUntil("component out of time")
	p.signal(syscall.SIGTERM)
	status, _ := p.wait()
	assert.Equal(t, "signal: terminated", status)
}

func TestAPanicCrashesMain(t *testing.T) {
	for _, mode := range []string{"panic", "late panic"} {
		p := startProgram(t, mode)
		p.signal(syscall.SIGTERM)
		status, output := p.wait()
		assert.Equal(t, "exit status 2", status, mode)
		assert.Regexp(t, `(?m)^panic: .*oops`, output, mode)
	}
}
