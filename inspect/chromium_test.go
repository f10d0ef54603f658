package inspect

import (
	"bufio"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// browserPatience limits each step in real time, so that a broken test does not hang.
const browserPatience = 2 * time.Minute

// A browser is one tab of a headless Chromium, driven through the DevTools protocol.
// Its messages are JSON, each ended by a zero byte, on file descriptors 3 and 4.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	lastID   int
	session  string
	events   []devToolsMessage
}

type devToolsMessage struct {
	ID                    int
	Method                string
	Params, Result, Error json.RawMessage
}

type params = map[string]any

func findChromium(t *testing.T) string {
	if runtime.GOOS == "windows" {
		t.Skip("os/exec cannot pass Chromium the pipes that drive it on Windows")
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const reason = "the page is tested in a browser, but PATH has no chromium, chromium-browser or google-chrome"
	require.NotEqual(t, "true", os.Getenv("CI"), reason)
	t.Skip(reason)
	return ""
}

func startBrowser(t *testing.T) *browser {
	path := findChromium(t)
	profile, err := os.MkdirTemp("", "chromium")
	require.NoError(t, err)
	args := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + profile, "--no-first-run", "--disable-gpu",
		// Keep it from reaching anything but the test's own server.
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root otherwise
	}

	b := &browser{t: t}
	ctx, kill := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.ExtraFiles = make([]*os.File, 2)
	cmd.ExtraFiles[0], b.commands, err = os.Pipe()
	require.NoError(t, err)
	b.replies, cmd.ExtraFiles[1], err = os.Pipe()
	require.NoError(t, err)
	b.reader = bufio.NewReader(b.replies)
	t.Cleanup(func() {
		b.commands.Close() // which makes it exit
		timer := time.AfterFunc(browserPatience, kill)
		_ = cmd.Wait()
		timer.Stop()
		kill()
		b.replies.Close()
		_ = os.RemoveAll(profile) // unlike t.TempDir, tolerate a helper process that is still writing
	})
	require.NoError(t, cmd.Start())
	cmd.ExtraFiles[0].Close()
	cmd.ExtraFiles[1].Close()

	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", params{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Page", "Log", "Runtime", "Network"} {
		b.call(domain+".enable", nil, nil)
	}
	return b
}

// call sends a command, and decodes its result into result unless that is nil.
func (b *browser) call(method string, p params, result any) {
	b.t.Helper()
	b.lastID++
	command, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  params `json:"params,omitempty"`
		Session string `json:"sessionId,omitempty"`
	}{b.lastID, method, p, b.session})
	require.NoError(b.t, err)
	_, err = b.commands.Write(append(command, 0))
	require.NoError(b.t, err)

	reply := b.readUntil(func(m devToolsMessage) bool { return m.ID == b.lastID })
	require.Empty(b.t, string(reply.Error), method)
	if result != nil {
		require.NoError(b.t, json.Unmarshal(reply.Result, result))
	}
}

// readUntil returns the next message that is wanted, and keeps the others as events.
func (b *browser) readUntil(wanted func(devToolsMessage) bool) devToolsMessage {
	b.t.Helper()
	require.NoError(b.t, b.replies.SetReadDeadline(time.Now().Add(browserPatience)))
	for {
		data, err := b.reader.ReadBytes(0)
		require.NoError(b.t, err, "reading from Chromium")
		var m devToolsMessage
		require.NoError(b.t, json.Unmarshal(data[:len(data)-1], &m))
		if wanted(m) {
			return m
		}
		b.events = append(b.events, m)
	}
}

// open loads a page. The reply to a navigation comes before its load event.
func (b *browser) open(url string) {
	b.call("Page.navigate", params{"url": url}, nil)
	b.readUntil(func(m devToolsMessage) bool { return m.Method == "Page.loadEventFired" })
}

// eval returns the value of a JavaScript expression.
func (b *browser) eval(expression string) any {
	b.t.Helper()
	var r struct {
		Result           struct{ Value any }
		ExceptionDetails json.RawMessage
	}
	b.call("Runtime.evaluate", params{"expression": expression, "returnByValue": true, "awaitPromise": true}, &r)
	require.Empty(b.t, string(r.ExceptionDetails), expression)
	return r.Result.Value
}

// waitFor waits until a JavaScript expression is true.
func (b *browser) waitFor(expression string) {
	b.t.Helper()
	for end := time.Now().Add(browserPatience); b.eval(expression) != true; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(end) {
			require.FailNow(b.t, "never true: "+expression, b.eval("document.body.innerText"))
		}
	}
}

// click clicks the middle of the element that a JavaScript expression gives.
func (b *browser) click(element string) {
	b.t.Helper()
	at := b.eval(`(r => [r.x + r.width / 2, r.y + r.height / 2])(` + element + `.getBoundingClientRect())`).([]any)
	for _, event := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", params{"type": event, "x": at[0], "y": at[1], "button": "left", "clickCount": 1}, nil)
	}
}

func (b *browser) typeText(text string) { b.call("Input.insertText", params{"text": text}, nil) }
