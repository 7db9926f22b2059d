package main

import "context"

// cancelOnSignals has nothing to catch in WebAssembly.
func cancelOnSignals() (ctx context.Context, stop func()) {
	return context.WithCancel(context.Background())
}
