package main

import "context"

// cancelOnSignals has nothing to catch with GOOS=js.
func cancelOnSignals() (ctx context.Context, stop func()) {
	return context.WithCancel(context.Background())
}
