//go:build !race && (linux || darwin)

package sysio

func raceBeforeSend()      {}
func raceAfterReceive(int) {}
