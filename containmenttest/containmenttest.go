// Package containmenttest checks that your own code keeps untrusted paths inside a
// directory. Like testing/fstest, it takes one call from a test:
//
//	func TestInside(t *testing.T) { containmenttest.TestGuard(t, inside) }
//
// It builds real directories and links in the temporary directory, and tries ordinary
// and hostile names on them. Each failure names the mistake and shows the smallest
// tree on which it happens.
//
// # Which function to use
//
//   - [TestStore] is for code that reads, writes or removes files, such as an HTTP
//     handler or a webdav.FileSystem. It judges what happens on the disk, so it is the
//     most telling test.
//   - [TestTar] and [TestZip] are for code that unpacks an archive, and judge it in the
//     same way.
//   - [TestJoin] is for a function that turns a name into the path that the program
//     will use. That includes one that cleans a path and then uses the cleaned one.
//   - [TestGuard] is for a function that says whether a path is inside, where the
//     program goes on to use that very path.
//   - [TestSegment] is for a function that says whether a name is one directory entry.
//
// [FuzzGuard] and [FuzzJoin] try generated trees. [Verify], [VerifyJoin], [VerifyStore],
// [VerifyTar] and [VerifyZip] return the findings as a [Report]. [Tree], [AssertContained]
// and [AssertEscapes] help you to write cases of your own.
//
// The functions for stores and extractors move the process to a scratch working directory,
// so that broken code cannot delete your package. A test that calls one must not be parallel.
//
// The code under test is called on the caller's goroutine, one call at a time, and
// several times for a case that it gets wrong. It may panic, and it may change the tree.
// A call that has not returned after two seconds is named on standard error.
package containmenttest

import (
	"errors"
	"testing"

	"github.com/containment/containment/internal/fixture"
)

// A Guard reports whether path lands on the directory base or below it, as
// containment.Contained does. Neither argument has been cleaned. Both are absolute,
// except that one case has an empty base and one has an empty path.
type Guard func(base, path string) bool

// An Option adjusts what is tried, or what fails a test.
type Option func(*options)

type options struct {
	allowFalseRejects, allowRoot, lexical, races bool

	allowed  []func(Finding) bool
	storedAs func(name string) string
	command  *command // set by "contain verify"
	// This package's tests set these, to leave out calls that they do not need.
	firstOnly bool
	omit      func(route) bool
}

// AllowFalseRejects logs a false reject instead of failing on it, for code that is
// strict on purpose. A panic still fails, and so does code that stops taking ordinary
// input during the run, or a store or an extractor that takes none.
func AllowFalseRejects() Option { return func(o *options) { o.allowFalseRejects = true } }

// AllowFinding makes an advisory of each false accept and each false reject that match
// returns true for, so that a test can pass while a known finding is open. It can be
// given several times. What was skipped because of such a finding is still skipped.
func AllowFinding(match func(Finding) bool) Option {
	return func(o *options) {
		if match != nil {
			o.allowed = append(o.allowed, match)
		}
	}
}

// StoredAs tells [TestStore] and [VerifyStore] where a store that has no Write looks for
// a name. Its argument gets ordinary names only, and returns the path of the file
// relative to base, such as "pages/"+name+".html". The layout of a store that has a
// Write is learned from that instead.
func StoredAs(file func(name string) string) Option { return func(o *options) { o.storedAs = file } }

// AllowRoot lets a join return base itself, as a file server's must for "/". Do not
// use it for a join whose result is removed or replaced, since "docs/.." would then
// destroy the whole store. It applies to [TestJoin], [VerifyJoin] and [FuzzJoin].
func AllowRoot() Option { return func(o *options) { o.allowRoot = true } }

// Lexical is for code that is documented to judge names by their text and to ignore
// links. A mistake that needs a link becomes an advisory, and the fuzzers generate no
// links. Such code is safe only in a directory where nobody untrusted can make a link,
// even by unpacking an archive or cloning a repository.
//
// For an extractor, it excuses only links that were in the destination before, and none
// that the archive holds.
func Lexical() Option { return func(o *options) { o.lexical = true } }

// Races makes [TestStore] and [VerifyStore] also swap a directory or a file for a link
// during the calls, which catches a store that checks a path and then uses it. That
// adds a few seconds, during which GOMAXPROCS is higher by one. A finding is certain,
// but to pass is only strong evidence.
//
// The swap is atomic on Linux and macOS. Elsewhere it takes three renames, and may miss a
// narrow race. Races are skipped on WebAssembly, and for a store that hashes or shards names.
func Races() Option { return func(o *options) { o.races = true } }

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
	return verify(guardSubject(g), fixture.Build, options{})
}

// TestGuard fails t for each false accept and each false reject of g. It logs
// advisories, and reports cases that cannot be set up here in a skipped subtest.
//
// It assumes that the program uses the very path that g accepted. If the program
// cleans or resolves the path and uses the result, test that step with [TestJoin].
func TestGuard(t *testing.T, g Guard, opts ...Option) {
	t.Helper()
	if g == nil {
		t.Fatal(errNilFunc)
	}
	report, err := verify(guardSubject(g), fixture.Build, apply(opts))
	conclude(t, report, err, opts)
}

// TestJoin is [TestGuard] for a function that joins an untrusted name to base.
//
// For a hostile name, join may fail or return some harmless path. Whatever it returns
// must lie below base, both as a directory entry and once resolved; anything else is
// a false accept. So is base itself, unless you pass [AllowRoot].
//
// To refuse a name that stays inside, both as it is and once cleaned, is a false
// reject. So is to return another file for an ordinary name, which is one with no link
// and no "..".
func TestJoin(t *testing.T, join func(base, name string) (string, error), opts ...Option) {
	t.Helper()
	report, err := VerifyJoin(join, opts...)
	conclude(t, report, err, opts)
}

// VerifyJoin returns the findings of [TestJoin] as a value. The error is for a nil join
// and for trees that cannot be made or removed, never for a finding.
func VerifyJoin(join func(base, name string) (string, error), opts ...Option) (Report, error) {
	return verifyJoin(join, apply(opts))
}

func verifyJoin(join func(base, name string) (string, error), o options) (Report, error) {
	if join == nil {
		return Report{}, errNilFunc
	}
	return verify(joinSubject(join, o), fixture.Build, o)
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
	conclude(t, apply(opts).allow(report), err, opts)
}
