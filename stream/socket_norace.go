//go:build !race && (linux || darwin)

package stream

func raceBeforeSend()      {}
func raceAfterReceive(int) {}
