//go:build linux || darwin

package sysio

import (
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

// startRead starts a Read of one byte, and returns once it is waiting for input.
func startRead(f *interruptibleFile) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := f.Read(make([]byte, 1))
		result <- err
	}()
	for waiting := false; !waiting && len(result) == 0; runtime.Gosched() {
		f.mu.Lock()
		waiting = f.waiting
		f.mu.Unlock()
	}
	return result
}

func TestABlockingFileKeepsOneWaiterUntilItIsReleased(t *testing.T) {
	file, peer, err := os.Pipe()
	require.NoError(t, err)
	defer file.Close()
	defer peer.Close()
	file.Fd() // makes it blocking
	src, interrupter := NewSource(file)
	f := src.reader.(*interruptibleFile)
	send := func() {
		_, err := peer.WriteString("a")
		require.NoError(t, err)
	}

	var first *inputWaiter
	for range 3 {
		result := startRead(f)
		interrupter.Interrupt()
		require.ErrorIs(t, <-result, os.ErrDeadlineExceeded)
		interrupter.Resume()

		result = startRead(f)
		send()
		require.NoError(t, <-result)
		if first == nil {
			first = f.waiter
		}
		require.Same(t, first, f.waiter)
	}

	result := startRead(f)
	src.Release()
	f.mu.Lock()
	kept := f.waiter != nil
	f.mu.Unlock()
	require.True(t, kept, "a Read is still using the waiter")
	send()
	require.NoError(t, <-result)
	require.Nil(t, f.waiter)
	require.ErrorIs(t, first.wakeWriter.Close(), os.ErrClosed)
}
