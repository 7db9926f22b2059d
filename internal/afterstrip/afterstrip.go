// Package afterstrip lets the contain command leave out members by the names that they
// have after stripping. It cannot derive those from what extract.Options.Exclude gets,
// since a leading "." counts as a component and is not shown there.
package afterstrip

import "context"

type key struct{}

// WithExclude returns a context under which an extraction also asks exclude about each
// name that stripping has changed.
func WithExclude(ctx context.Context, exclude func(name string) bool) context.Context {
	return context.WithValue(ctx, key{}, exclude)
}

// Exclude returns the function from WithExclude, or nil.
func Exclude(ctx context.Context) func(name string) bool {
	exclude, _ := ctx.Value(key{}).(func(string) bool)
	return exclude
}
