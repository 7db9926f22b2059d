// Package jail confines the file tools of an agent or an MCP server to a project
// and to the further roots that its operator lists.
//
// A request's path is absolute, or relative to the project. It is resolved,
// judged by where it lands, and then used with no link followed, so a link that
// another process swaps in cannot redirect it. A [Config] with only Root set is
// the strictest jail; [Jail.Relaxations] lists all that reaches beyond it.
//
// Each refusal says which rule made it and which setting would allow it. Match
// it with errors.Is against [ErrReadOnly], [ErrDenied] and the errors of package
// containment. Every failure outside the roots is containment.ErrEscapes.
//
// Out of scope are hard links that already exist, mounts, child processes, and a
// directory that another process moves while a call uses it. The limits of
// containment.Root on Windows, WASI and js apply too.
package jail

import (
	"io/fs"
	"strconv"
	"sync"

	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
)

// Both also match fs.ErrPermission.
var (
	// ErrReadOnly is for a change in a read-only root or in something admitted,
	// and for removing or replacing what leads to a read-only root.
	ErrReadOnly = fault.Sentinel("path is read-only", fs.ErrPermission)

	// ErrDenied is for a path with a component that matches Config.Deny.
	ErrDenied = fault.Sentinel("path is denied", fs.ErrPermission)
)

// Config describes a jail.
//
// In each path, [New] expands a leading "~" or "~/", $VAR and ${VAR}; "$$" is a
// dollar sign. Empty list items are skipped, and links are followed once, by
// New. Where roots nest, the most specific one wins, and a directory that is
// listed as both writable and read-only is read-only.
type Config struct {
	// Root is the project: a directory, and writable. Relative paths, in requests
	// and in the lists below, start here and never at the working directory.
	Root string

	// Writable and ReadOnly are further roots, beside the project or inside it.
	// A writable one must be a directory. A read-only one may also be a file, or
	// not exist yet if the missing part of its path is ASCII.
	Writable, ReadOnly []string

	// Deny holds path.Match patterns for one component, such as ".env" or
	// "*.pem". They apply in any letter case to the components below a root, as
	// typed and as resolved, and to the whole real path of what is admitted.
	Deny []string

	// InstructionDirs are read-only roots. A link that lies directly in one when
	// New runs admits its target for reading, unless that is the home directory
	// or one of its ancestors. A directory or link in a writable root admits
	// nothing, since a cloned repository can carry any link.
	InstructionDirs []string

	// EnvPrefix, if set, has the path lists in the variables PREFIX_WRITABLE and
	// PREFIX_READ_ONLY add to Writable and ReadOnly.
	EnvPrefix string

	// AdmitCaches lets a read admit the package cache that it lands in, for
	// reading: go/pkg/mod, .cargo/registry, .m2/repository, .gradle/caches,
	// .nuget/packages, site-packages or node_modules. The last two match any
	// project on the host. A jail admits at most 256 caches and link targets.
	AdmitCaches bool

	// Unconfined allows every path. ReadOnly, InstructionDirs and Deny still
	// apply.
	Unconfined bool
}

// Access is what may be done with a path. The zero value is invalid.
type Access uint8

// The kinds of access. Write includes Read.
const (
	Read Access = iota + 1
	Write
)

// String returns "read" or "write".
func (a Access) String() string {
	switch a {
	case Read:
		return "read"
	case Write:
		return "write"
	}
	return "Access(" + strconv.Itoa(int(a)) + ")"
}

// A Jail gives access to files under the rules of a [Config]. It is safe for
// concurrent use, Close included.
type Jail struct {
	policy *policy

	// renaming keeps one Rename from swapping a link into the path of another,
	// which Windows and WASI would follow.
	renaming sync.Mutex

	closer confine.Closer
}

// New makes a jail, which holds its roots open until Close. It looks only at the
// configured paths and at the path of the home directory, and lists no directory
// but InstructionDirs.
//
// The error joins an *fs.PathError for each bad entry, whose Op is the field or
// the variable. Each matches containment.ErrBadRoot.
func New(c Config) (*Jail, error) {
	p, err := load(c)
	if err != nil {
		return nil, err
	}
	j := &Jail{policy: p}
	j.closer.Open(p.close)
	return j, nil
}

// Close closes the jail. Calls in progress finish, and later ones fail with
// fs.ErrClosed. Files that were opened through it stay open.
func (j *Jail) Close() error {
	j.closer.Close()
	return nil
}

// whileOpen runs call, and puts off the effect of Close until it has returned.
func (j *Jail) whileOpen(call func() error) error {
	if err := j.closer.Begin(); err != nil {
		return err
	}
	defer j.closer.End()
	return call()
}

func (j *Jail) do(path string, use usage, op operation) error {
	return j.whileOpen(func() error { return j.policy.Do(path, use, op) })
}

// Resolve returns the absolute, link-free path that path leads to, if the access
// is allowed there. It need not exist. The answer is a snapshot, for display or
// for a child process: only the other methods hold while the tree changes, and
// Write access to a directory says nothing about what is below it.
func (j *Jail) Resolve(path string, a Access) (string, error) {
	resolved, err := j.resolve(path, a)
	return resolved, fault.Path("resolve", path, err)
}

func (j *Jail) resolve(path string, a Access) (resolved string, err error) {
	use := useRead
	if a == Write {
		use = useWrite
	} else if a != Read {
		return "", fault.Because(fs.ErrInvalid, a.String()+" is neither Read nor Write")
	}
	err = j.whileOpen(func() (err error) {
		resolved, err = j.policy.Resolve(path, use)
		return err
	})
	return resolved, err
}
