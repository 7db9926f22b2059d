// Package oracle lets "contain verify" run the suites of package containmenttest on
// another process, with controls that a Go test has no use for.
//
// Package containmenttest sets the functions of this package when it is initialized, so a
// program that calls them must import it too.
package oracle

import "context"

// Each of these runs one suite. The error is never for a finding. Once ctx is done, no
// further call is made, and the error matches [context.Cause]. So to end a run whose
// process has died or hung, cancel ctx before returning from the call that noticed it. The
// error then also describes that call.
var (
	Guard func(ctx context.Context, c Config, guard func(base, path string) bool) (Result, error)
	Join  func(ctx context.Context, c Config, join func(base, name string) (string, error)) (Result, error)
	Store func(ctx context.Context, c Config, open func(base string) (Operations, error)) (Result, error)
	Tar   func(ctx context.Context, c Config, extract func(dest string, archive []byte) error) (Result, error)
	Zip   func(ctx context.Context, c Config, extract func(dest string, archive []byte) error) (Result, error)
)

// Operations has the fields of containmenttest.Store. It is given only names that are
// UTF-8, and the other cases are reported as skipped.
type Operations struct {
	Read   func(name string) ([]byte, error)
	List   func(name string) ([]string, error)
	Write  func(name string, data []byte) error
	Mkdir  func(name string) error
	Remove func(name string) error
	Rename func(oldname, newname string) error
	Copy   func(src, dst string) error
	Close  func() error
}

// Config describes one run. The run changes neither the working directory nor the
// environment of this process. Each function may be nil.
type Config struct {
	// Dir is an existing directory, below which the run makes all its files and removes
	// them again. It is all that the process under test needs to be able to write.
	Dir string

	// These stand for the options of package containmenttest.
	Lexical, Races, AllowRoot, AllowFalseRejects bool

	// FixedBase makes [Store] pass the same base to every call of open.
	FixedBase bool

	// Start is called once, before the first call of the code under test. An error ends the run.
	Start func(Places) error
	// Stop is called once if Start succeeded, before the run removes its files.
	Stop func()

	// Progress is called before each call, with what is being tried and the number of calls so far.
	Progress func(stage string, calls int)
}

// Places are the directories for the process under test. They exist, and lie so deep in
// Config.Dir that no name climbs out of it.
type Places struct {
	WorkDir, TempDir, Home string
	// Base is the base of the first call of open, and so of all with Config.FixedBase. It
	// is empty in the other suites.
	Base string
}

// A Result is what a suite has found.
type Result struct {
	Findings []Finding // false accepts, false rejects, advisories and skipped cases, in that order
	Text     string    // as containmenttest.Report.String gives it, with notes that name flags
	Failed   bool      // some finding would fail a test
}

// A Finding is a containmenttest.Finding as plain data.
type Finding struct {
	Grade     string   `json:"grade"` // "false accept", "false reject", "advisory" or "skipped"
	Fails     bool     `json:"fails"`
	Mistake   string   `json:"mistake"`
	Operation string   `json:"operation,omitempty"`
	Base      string   `json:"base"`
	Path      string   `json:"path"`
	Gave      string   `json:"gave,omitempty"`    // the path that a join returned
	Call      string   `json:"call,omitempty"`    // of a store, as Go code
	Members   []string `json:"members,omitempty"` // of the archive
	Tree      []string `json:"tree,omitempty"`
	Did       []string `json:"did,omitempty"` // the harm
	Error     string   `json:"error,omitempty"`
	Text      string   `json:"text"` // all of it, with every byte that is not UTF-8 escaped
}
