//go:build !wasm

package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// cancelOnSignals returns a context that the usual requests to stop will cancel, so
// that the staging directory is removed before the process ends.
func cancelOnSignals() (ctx context.Context, stop func()) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // Catching it would undo nohup.
		signals = append(signals, syscall.SIGHUP)
	}
	// Without this, printing to a pipe whose reader has gone would kill the process.
	// Ignoring the signal would pass that on to the programs that it starts.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signal.NotifyContext(context.Background(), signals...)
}
