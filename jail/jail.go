// Package jail confines the file tools of an agent or an MCP server to a project
// directory, and to the further directories that its operator lists.
//
// Make a [Jail] with [New], and hand it each path exactly as the client sent it.
// The path may be absolute, or relative to the project. The jail follows the
// links in the path, decides by the place where it lands, and then acts on that
// place without following any link. So a link that another process swaps in
// cannot redirect the call.
//
// A [Config] with only Root set is the strictest jail. Its other fields add
// roots, make parts of the project read-only, and deny names and paths such as
// ".env" and "config/prod.yml", or all that a .gitignore lists. [Jail.Roots] lists
// what a jail reaches.
//
// Each refusal says which rule made it and which setting would allow it, so it
// can be passed on to the client. Match it with errors.Is against [ErrReadOnly],
// [ErrDenied] and the errors of package containment. Every failure outside the
// roots is containment.ErrEscapes, whatever exists there.
//
// The jail does not defend against hard links that already exist, mounts, child
// processes, or a directory that another process moves while a call uses it. The
// limits of containment.Root on Windows, WASI and js apply too.
package jail

import (
	"io/fs"
	"strconv"
	"sync"

	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
)

// Both errors also match fs.ErrPermission.
var (
	// ErrReadOnly is for a change in a read-only root or in something admitted,
	// and for removing or replacing what leads to a read-only root.
	ErrReadOnly = fault.Sentinel("path is read-only", fs.ErrPermission)

	// ErrDenied is for a path that matches Config.Deny or Config.IgnoreFiles, for
	// a change that could uncover or create such a path, and for writing to a name
	// that [Jail.Put] reserves for its temporary files.
	ErrDenied = fault.Sentinel("path is denied", fs.ErrPermission)
)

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
// concurrent use, Close included. The zero Jail is closed and has no roots.
//
// A path is absolute, or relative to the project, and is never expanded. So that no
// junk is made, one that starts with "~/" or is a URL is containment.ErrInvalidName,
// as is "C:\x" except on Windows. "./" before such a path means it as typed.
//
// A jail holds each root open, and knows it through any link, bind mount or other
// letter case. It also knows the root by its path: after "rm -rf build; mkdir build"
// the new directory is the root, with the same access and the same read-only paths.
// While no real directory stands in the place of a writable root, requests for it
// fail with containment.ErrNoRoot, and a link there grants nothing. If that place lies
// in another root, what the outer root allows treats it as an ordinary missing directory.
type Jail struct {
	policy *policy
	closer confine.Closer

	// renaming is held by Rename and MkdirAll, and by each request that those could
	// mislead. See request.holdOffRenames.
	renaming sync.Mutex
}

// New makes a jail, which holds its roots open until Close. It looks only at the
// configured paths and at the path of the home directory, and searches no tree.
//
// The error joins an *fs.PathError for each bad entry, whose Op is the field or
// the variable. Each matches containment.ErrBadRoot, and also containment.ErrNoRoot
// if Root or a writable root does not exist. If the system fails, with EMFILE or
// EIO for example, New fails too and its error matches that cause.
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

// Resolve returns the absolute, link-free path that path leads to, if the access
// is allowed there. The path need not exist.
//
// The answer is a snapshot, for display or for a child process. Only the other
// methods stay safe while the tree changes, and Write access to a directory says
// nothing about what is below it.
func (j *Jail) Resolve(path string, a Access) (string, error) {
	d, err := j.resolve(path, a)
	if err != nil {
		return "", fault.Path("resolve", path, err)
	}
	return d.String(), nil
}

func (j *Jail) resolve(path string, a Access) (d *decision, err error) {
	use := useRead
	if a == Write {
		use = useWrite
	} else if a != Read {
		return nil, fault.Because(fs.ErrInvalid, a.String()+" is neither Read nor Write")
	}
	r := request{jail: j}
	err = r.retry(func() (err error) {
		d, err = j.policy.decide(path, use)
		return err
	})
	return d, err
}
