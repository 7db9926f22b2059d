// Package containmenttest tests path guards against package containment, in the
// manner of testing/fstest:
//
//	func TestInside(t *testing.T) { containmenttest.TestGuard(t, inside) }
//
// [TestGuard], [TestJoin] and [TestSegment] run a function over an embedded
// corpus, on real trees in the temporary directory. Each failure names the
// mistake, and shows the smallest tree that provokes it and the walk of the
// path. [FuzzGuard] does the same with generated trees, and [Verify] needs no
// test. [Tree], [AssertContained] and [AssertEscapes] serve tests of your own.
//
// The function under test is called on the caller's goroutine, several times for
// a case that it gets wrong. It may panic, and it may change the tree.
package containmenttest

import (
	"errors"
	"testing"

	"github.com/containment/containment/internal/fixture"
)

// A Guard reports whether path lands on the directory base or below it, as
// containment.Contained does. Both are absolute, except in one case each that is
// empty, and neither has been cleaned.
type Guard func(base, path string) bool

// An Option adjusts what fails a test.
type Option func(*options)

type options struct{ allowFalseRejects bool }

// AllowFalseRejects logs a false reject instead of failing on it, for a guard
// that is strict on purpose. A panic still fails.
func AllowFalseRejects() Option { return func(o *options) { o.allowFalseRejects = true } }

func apply(opts []Option) options {
	var o options
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	return o
}

var errNilFunc = errors.New("containmenttest: the function under test is nil")

// Verify runs g over the corpus and reports what it gets wrong. The error is for
// a nil g and for trees that cannot be made or removed, never for a finding.
func Verify(g Guard) (Report, error) {
	if g == nil {
		return Report{}, errNilFunc
	}
	return verify(guardSubject(g), fixture.Build)
}

// TestGuard fails t for each false accept and each false reject of g. It logs
// advisories, and reports cases that cannot be set up here in a skipped subtest.
func TestGuard(t *testing.T, g Guard, opts ...Option) {
	t.Helper()
	report, err := Verify(g)
	conclude(t, report, err, opts)
}

// TestJoin is [TestGuard] for a function that joins an untrusted name to base.
//
// For a hostile name, join may fail or return some harmless path. Whatever it
// returns must lie strictly below base, both as a directory entry and once
// resolved; anything else is a false accept. To refuse a name that stays inside
// is a false reject, and so is to return another file for an ordinary name: one
// with no link and no "..".
func TestJoin(t *testing.T, join func(base, name string) (string, error), opts ...Option) {
	t.Helper()
	if join == nil {
		t.Fatal(errNilFunc)
	}
	report, err := verify(joinSubject(join), fixture.Build)
	conclude(t, report, err, opts)
}

// TestSegment is [TestGuard] for a function that reports whether a name is one
// directory entry, as containment.SafeSegment does. On Unix, to refuse a name
// that Windows would misread is only an advisory.
func TestSegment(t *testing.T, safe func(string) bool, opts ...Option) {
	t.Helper()
	if safe == nil {
		t.Fatal(errNilFunc)
	}
	report, err := verifySegments(safe)
	conclude(t, report, err, opts)
}
